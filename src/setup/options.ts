// The options that all doors share. Each is a flag, a REPRISE_* variable and a library option.
import { homedir } from 'node:os'
import type { Step } from '../engine/call.ts'
import { MODES, type Mode, parseMode } from '../engine/modes.ts'
import type { Pace } from '../engine/replay.ts'
import { UsageError } from '../errors.ts'
import type { Store } from '../stores/store.ts'
import { parseRoute } from '../upstream/routes.ts'
import { parseAge, parseDollars, parseDuration, parseSize, wrongValue } from './quantities.ts'

export interface Options {
  /** A directory (default `.reprise`), a `redis://` or `s3://` URL, a MAS `.json` file, or your own store. */
  cache?: string | Store | undefined
  /** A prefix in the store that keeps these entries apart from others. */
  namespace?: string | undefined
  mode?: Mode | undefined
  /** Providers' addresses by route name. */
  upstream?: Record<string, string> | readonly string[] | undefined
  /** The directory that differs between attempts. */
  workspace?: string | undefined
  /** Names an independent set of answers. */
  sample?: string | number | undefined
  /** Inside a run, whether identical requests each get their own answer (default) or share one. */
  repeats?: 'draw' | 'share' | undefined
  /** The token counts in a hit. */
  usage?: 'recorded' | 'zero' | undefined
  /** `instant`, `recorded`, or `MIN..MAX` seconds of delay. */
  pace?: 'instant' | 'recorded' | `${number}..${number}` | undefined
  /** Such as `'7d'`. A number is seconds. */
  maxAge?: string | number | undefined
  /** US dollars. Live calls stop once this is spent. */
  maxCost?: string | number | undefined
  /** Such as `'64MiB'`. A number is bytes. */
  maxBody?: string | number | undefined
  /** A file for the report: Markdown if it ends in `.md`, otherwise JSON. */
  report?: string | undefined

  /** MAS infrastructure manifests. */
  infraRef?: string | readonly string[] | undefined
  runtimeRef?: string | readonly string[] | undefined
  override?: string | readonly string[] | undefined
  /** The directory that stands for the MAS agent manifest's. */
  anchor?: string | undefined
  /** Read MAS's config files and variables even without a ref. */
  mas?: boolean | undefined
  cacheRead?: boolean | undefined
  cacheWrite?: boolean | undefined

  /** Your own pipeline steps, inside the cache; or a function that arranges them around the configured ones. */
  steps?: readonly Step[] | ((configured: Step[]) => Step[]) | undefined
  /** Gets each warning, in place of standard error. */
  onWarning?: ((message: string) => void) | undefined
}

export interface OptionRule<Value> {
  /** The flag's argument in help. A switch has none. */
  argument?: string
  help: string
  /** A repeatable flag, whose variable is split by this. */
  separator?: RegExp
  parse(given: unknown, source: string): Value
}

function text(given: unknown, source: string): string {
  if (typeof given === 'string') return given
  throw wrongValue(source, 'text', given)
}

/** Such as the counter of a loop, or `sample: 2` in YAML. */
function label(given: unknown, source: string): string {
  return typeof given === 'number' ? `${given}` : text(given, source)
}

/** No shell expands a `~` in code, in a config file or after `--cache=`. */
function path(given: unknown, source: string): string {
  return text(given, source).replace(/^~(?=[\\/]|$)/, homedir)
}

function texts(given: unknown, source: string): string[] {
  return [given].flat().map((each) => text(each, source))
}

function choice<const Choice extends string>(
  ...choices: Choice[]
): (given: unknown, source: string) => Choice {
  return (given, source) => {
    const chosen = choices.find((each) => each === String(given).trim().toLowerCase())
    if (chosen) return chosen
    throw wrongValue(source, choices.join(' or '), given)
  }
}

function onOrOff(given: unknown, source: string): boolean {
  const word = String(given).trim()
  if (!/^(?:1|0|true|false|yes|no|on|off)$/i.test(word)) throw wrongValue(source, 'true or false', given)
  return /^(?:1|true|yes|on)$/i.test(word)
}

const STORE_METHODS = ['get', 'has', 'add', 'put', 'claim', 'list', 'delete', 'close'] as const

function cache(given: unknown, source: string): string | Store {
  if (typeof given === 'string' && given.trim()) return path(given, source)
  if (typeof given !== 'object' || !given) throw wrongValue(source, 'a directory, a URL or a store', given)
  const lacking = STORE_METHODS.filter((name) => typeof (given as Store)[name] !== 'function')
  if (lacking.length > 0) throw new UsageError(`${source} is not a store: it lacks ${lacking.join(', ')}.`)
  return given as Store
}

function upstreams(given: unknown, source: string): Record<string, string> {
  const pairs =
    Array.isArray(given) || typeof given !== 'object' ? texts(given, source).map(splitPair) : given
  const entries = Array.isArray(pairs) ? (pairs as string[][]) : Object.entries(pairs ?? {})
  for (const [name, address] of entries) {
    if (!name || !address)
      throw new UsageError(`${source} takes NAME=URL, such as openai=http://127.0.0.1:9000.`)
    parseRoute(name, text(address, source))
  }
  return Object.fromEntries(entries) as Record<string, string>
}

function splitPair(pair: string): string[] {
  return /^([^=:/]+)=(.*)$/.exec(pair.trim())?.slice(1) ?? []
}

/** A number in code is seconds. */
function age(given: unknown, source: string): number {
  return typeof given === 'string' ? parseAge(given, source) : parseDuration(String(given), source)
}

function pace(given: unknown, source: string): Pace {
  const word = String(given).trim().toLowerCase()
  if (word === 'instant' || word === 'recorded') return word
  const [min, max] = /^(\d+(?:\.\d+)?)\.\.(\d+(?:\.\d+)?)$/.exec(word)?.slice(1).map(Number) ?? []
  if (min !== undefined && max !== undefined && min <= max) return { min, max }
  throw wrongValue(source, 'instant, recorded, or a range of seconds such as 0.5..2', given)
}

export const OPTION_RULES = {
  cache: {
    argument: 'place',
    help: 'a directory (default .reprise), redis://, s3:// or a MAS .json file',
    parse: cache,
  },
  namespace: { argument: 'name', help: 'a prefix that keeps these entries apart in the store', parse: label },
  mode: {
    argument: 'mode',
    help: MODES.join(', '),
    parse: (given, source) => parseMode(String(given), source),
  },
  upstream: {
    argument: 'NAME=URL',
    help: 'where /NAME goes; repeatable',
    separator: /[,\s]+/,
    parse: upstreams,
  },
  workspace: { argument: 'dir', help: 'the directory that differs between attempts', parse: path },
  sample: { argument: 'label', help: 'names an independent set of answers', parse: label },
  repeats: {
    argument: 'draw|share',
    help: 'what identical requests in a run get',
    parse: choice('draw', 'share'),
  },
  usage: { argument: 'recorded|zero', help: 'the token counts in a hit', parse: choice('recorded', 'zero') },
  pace: { argument: 'pace', help: 'instant, recorded, or MIN..MAX seconds of delay', parse: pace },
  maxAge: {
    argument: 'age',
    help: 'treat older entries as misses, such as 7d',
    parse: age,
  },
  maxCost: {
    argument: 'dollars',
    help: 'stop live calls once this is spent',
    parse: (given, source) => parseDollars(String(given), source),
  },
  maxBody: {
    argument: 'size',
    help: 'the largest request (default 64MiB)',
    parse: (given, source) => parseSize(String(given), source),
  },
  report: {
    argument: 'file',
    help: 'also write the report as JSON, or as Markdown to a .md file',
    parse: path,
  },
  infraRef: {
    argument: 'ref',
    help: 'a MAS infrastructure manifest; repeatable',
    separator: /[,\s]+/,
    parse: texts,
  },
  runtimeRef: {
    argument: 'ref',
    help: 'a MAS runtime manifest; repeatable',
    separator: /[,\s]+/,
    parse: texts,
  },
  override: {
    argument: 'ROOT:PATH=VALUE',
    help: 'change a MAS setting; repeatable',
    separator: /\r?\n/,
    parse: texts,
  },
  anchor: { argument: 'dir', help: "stands for the MAS agent manifest's directory", parse: path },
  mas: { help: "read MAS's config files and variables", parse: onOrOff },
  cacheRead: { help: 'whether the default cache is read, as in MAS', parse: onOrOff },
  cacheWrite: { help: 'whether the default cache is written, as in MAS', parse: onOrOff },
} satisfies { [name in keyof Options]?: OptionRule<unknown> }

export type OptionName = keyof typeof OPTION_RULES

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`
}

export function variableOf(name: string): string {
  return `REPRISE_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`
}
