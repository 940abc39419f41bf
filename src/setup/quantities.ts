// Durations, sizes and amounts as people type them. `source` names the flag or variable in an error.
import { UsageError } from '../errors.ts'

const MS_PER_UNIT: Record<string, number> = { ms: 1, '': 1e3, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 }
const BYTES_PER_UNIT: Record<string, number> = {
  '': 1,
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
  ...Object.fromEntries(
    ['k', 'm', 'g', 't'].flatMap((unit, i) => [unit, `${unit}ib`].map((name) => [name, 1024 ** (i + 1)])),
  ),
}

export function wrongValue(source: string, expected: string, given: unknown): UsageError {
  return new UsageError(`${source} must be ${expected}, not ${JSON.stringify(given)?.slice(0, 60)}.`)
}

/** For where a wrong guess at the unit would lose entries. */
export function withUnit(given: string, source: string, likely: string): string {
  if (Number(given) > 0) throw new UsageError(`${source} needs a unit, as in ${Number(given)}${likely}.`)
  return given
}

/** Milliseconds. A bare number is seconds. */
export function parseDuration(given: string, source: string): number {
  return parseQuantity(given, MS_PER_UNIT, source, 'a duration such as 90s, 30m, 12h or 7d')
}

/** Taken as seconds, a `7` that meant days would have every entry replaced or removed. */
export function parseAge(given: string, source: string): number {
  return parseDuration(withUnit(given, source, 'd'), source)
}

export function parseSize(given: string, source: string): number {
  return Math.floor(parseQuantity(given, BYTES_PER_UNIT, source, 'a size such as 500KB, 64MiB or 2GB'))
}

export function parseDollars(given: string, source: string): number {
  return parseQuantity(given.replace(/^\s*\$/, ''), { '': 1, usd: 1 }, source, 'US dollars, such as 2.50')
}

export function parsePort(given: string, source: string): number {
  if (/^\s*\d{1,5}\s*$/.test(given) && Number(given) <= 65535) return Number(given)
  throw wrongValue(source, 'a port from 0 to 65535', given)
}

function parseQuantity(
  given: string,
  units: Record<string, number>,
  source: string,
  expected: string,
): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)$/.exec(given.trim().toLowerCase()) ?? []
  if (amount === undefined || !Object.hasOwn(units, unit)) throw wrongValue(source, expected, given)
  return Number(amount) * (units[unit] as number)
}
