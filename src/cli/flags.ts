import { type Command, InvalidArgumentError, Option } from 'commander'
import { flagOf, OPTION_RULES, type OptionName, type OptionRule, type Options } from '../setup/options.ts'
import { resolveSettings, type Settings } from '../setup/settings.ts'

const ALL = Object.keys(OPTION_RULES) as OptionName[]

/** Adds the shared options, or those named. */
export function addSharedFlags(command: Command, names: readonly OptionName[] = ALL): Command {
  for (const name of names) {
    const { argument, help, separator }: OptionRule<unknown> = OPTION_RULES[name]
    const option = new Option(argument ? `${flagOf(name)} <${argument}>` : flagOf(name), help)
    if (argument) {
      option.argParser((value, earlier?: string | string[]) => {
        // As after an unset shell variable: `--cache $DIR --mode strict` must not go live.
        if (value.startsWith('--')) throw new InvalidArgumentError('Its value is missing.')
        return separator ? [earlier ?? [], value].flat() : value
      })
    }
    command.addOption(option)
    if (name === 'cacheRead') command.option('--cache-read-only', "MAS's name for --mode strict")
    if (name === 'cacheRead' || name === 'cacheWrite')
      command.option(flagOf(name).replace('--', '--no-'), `the opposite of ${flagOf(name)}`)
  }
  return command
}

/** From the shared flags among a command's, and the environment. */
export function settingsOf(flags: Record<string, unknown>, onWarning?: Options['onWarning']): Settings {
  const shared = Object.fromEntries(ALL.map((name) => [name, flags[name]])) as Options
  if (flags.cacheReadOnly) shared.mode = 'strict'
  return resolveSettings({ ...shared, onWarning }, process.env, 'flag')
}
