import { type Command, Option } from 'commander'
import { flagOf, OPTION_RULES, type OptionName, type OptionRule, type Options } from '../setup/options.ts'
import { resolveSettings, type Settings } from '../setup/settings.ts'

const ALL = Object.keys(OPTION_RULES) as OptionName[]

/** Adds the shared options, or those named. */
export function addSharedFlags(command: Command, names: readonly OptionName[] = ALL): Command {
  for (const name of names) {
    const { argument, help, separator }: OptionRule<unknown> = OPTION_RULES[name]
    const option = new Option(argument ? `${flagOf(name)} <${argument}>` : flagOf(name), help)
    if (separator) option.argParser((value, earlier?: string[]) => [...(earlier ?? []), value])
    command.addOption(option)
    if (name === 'cacheRead') command.option('--cache-read-only', "MAS's name for --mode strict")
    if (name === 'cacheRead' || name === 'cacheWrite') command.option(flagOf(name).replace('--', '--no-'))
  }
  return command
}

/** From the shared flags among a command's, and the environment. */
export function settingsOf(flags: Record<string, unknown>, onWarning?: Options['onWarning']): Settings {
  const shared = Object.fromEntries(ALL.map((name) => [name, flags[name]])) as Options
  if (flags.cacheReadOnly) shared.mode = 'strict'
  return resolveSettings({ ...shared, onWarning }, process.env, 'flag')
}
