import { UsageError } from '../errors.ts'
import { type AttemptValues, type Environment, valuesFromEnvironment } from '../key/values.ts'
import { printable } from '../report/text/printable.ts'
import { KEY_VARIABLES, PLACEHOLDER_KEY } from '../upstream/providers.ts'
import {
  flagOf,
  OPTION_RULES,
  type OptionName,
  type OptionRule,
  type Options,
  variableOf,
} from './options.ts'
import { wrongValue } from './quantities.ts'

type Parsed = { [name in OptionName]?: ReturnType<(typeof OPTION_RULES)[name]['parse']> }

/** Checked options. One that the user did not give is undefined, so that its absence can mean something. */
export interface Settings extends Parsed, Pick<Options, 'steps'> {
  /** No cache is written, whatever the mode. */
  readOnly?: boolean | undefined
  env: Environment
  values: AttemptValues
  credentials: string[]
  /** Says each message once. */
  warn(this: void, message: string): void
}

export const DEFAULT_CACHE = '.reprise'
export const DEFAULT_MAX_BODY = 64 * 2 ** 20

/** An option beats its variable, except that only a flag loosens REPRISE_MODE=strict. */
export function resolveSettings(
  options: Options,
  env: Environment = process.env,
  givenAs: 'flag' | 'option' = 'option',
): Settings {
  if (typeof options !== 'object' || !options)
    throw wrongValue('The options', "an object, such as { cache: '.reprise' }", options)
  const { steps, onWarning, ...given } = options
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(OPTION_RULES, name))
  if (unknown) {
    throw new UsageError(
      `There is no option "${unknown}". The options are ${Object.keys(OPTION_RULES).join(', ')}.`,
    )
  }
  const fromEnvironment: Record<string, unknown> = {}
  const fromOptions: Record<string, unknown> = {}
  for (const [name, rule] of Object.entries(OPTION_RULES) as [OptionName, OptionRule<unknown>][]) {
    const variable = env[variableOf(name)]?.trim()
    const option = given[name]
    if (option !== undefined) {
      fromOptions[name] = rule.parse(option, givenAs === 'flag' ? flagOf(name) : `The option "${name}"`)
    }
    // Upstreams merge by name.
    if (variable && (option === undefined || name === 'upstream')) {
      const value = rule.separator ? variable.split(rule.separator).filter(Boolean) : variable
      fromEnvironment[name] = rule.parse(value, variableOf(name))
    }
  }
  const parsed: Parsed = { ...fromEnvironment, ...fromOptions }
  // CI sets the variable to be offline, whatever mode was left in a test or a config file.
  if (givenAs === 'option' && env.REPRISE_MODE?.trim().toLowerCase() === 'strict') parsed.mode = 'strict'
  const values = valuesFromEnvironment(env)
  return {
    ...parsed,
    upstream: { ...(fromEnvironment as Parsed).upstream, ...parsed.upstream },
    steps,
    env,
    values: { ...values, workspace: parsed.workspace ?? values.workspace },
    credentials: credentialsOf(env, parsed.cache),
    warn: onceEach(onWarning ?? ((message) => process.stderr.write(`reprise: ${printable(message)}\n`))),
  }
}

const OWN_SECRETS = [
  'REPRISE_TOKEN',
  'REPRISE_ADMIN_TOKEN',
  'REPRISE_REDIS_PASSWORD',
  'AWS_SECRET_ACCESS_KEY',
  'AWS_SESSION_TOKEN',
]

/** An agent that prints its environment puts these in a prompt. */
function credentialsOf(env: Environment, cache: Parsed['cache']): string[] {
  const password = typeof cache === 'string' ? URL.parse(cache)?.password : undefined
  const values = [...KEY_VARIABLES, ...OWN_SECRETS].map((name) => env[name]?.trim())
  return [...values, password, PLACEHOLDER_KEY].flatMap((value) => value || [])
}

/** A long outage is mentioned again, but not on every call. */
const REPEAT_WARNING_MS = 60_000

function onceEach(warn: (message: string) => void): (message: string) => void {
  const said = new Set<string>()
  return (message) => {
    if (said.has(message)) return
    said.add(message)
    setTimeout(() => said.delete(message), REPEAT_WARNING_MS).unref()
    try {
      warn(message)
    } catch {
      // A user's handler must not cost an answer that is paid for.
    }
  }
}
