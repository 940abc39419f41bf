// Running totals of calls: plain data of bounded size, which can be stored and added up across processes.
import { alike, aNumber, anObject, aText, listOf, mapOf, optional } from '../../fits.ts'
import type { Usage } from '../../protocols/protocol.ts'
import { type CallContext, type CallResult, isFree, isMiss, OVER_BUDGET, wasStored } from '../log/calls.ts'

export interface Counts {
  calls: number
  hits: number
  /** Hits on entries that MAS wrote, which match on less than the whole request. */
  foreign: number
  /** Sent to the provider or refused. */
  misses: number
  /** Misses that strict mode refused. */
  refused: number
  /** Misses for which nothing was looked up, as in `record` mode. */
  unread: number
  stored: number
  /** Answers that the store failed to keep. */
  lost: number
  /** Calls that `--max-cost` stopped. */
  stopped: number
  bypassed: number
  /** Calls that got an error of ours before any lookup, such as for malformed JSON. */
  rejected: number
}

/** Calls that are priced alike. */
export interface Meter extends Sums {
  side: 'saved' | 'spent'
  destination: string
  protocol?: string | undefined
  model?: string | undefined
  answeredBy?: string | undefined
  /** False for answers that reported no token counts. */
  counted: boolean
}

export interface Sums {
  calls: number
  input: number
  output: number
  cacheRead: number
  cacheWrite: number
  ms: number
}

/** Calls that a strict run could not repeat, for one reason. */
export interface Unreplayable {
  reason: string
  calls: number
  /** Of the first such call. */
  example: string
  detail?: string | undefined
}

export interface Totals extends Counts {
  meters: Record<string, Meter>
  unreplayable: Record<string, Unreplayable>
  advice: string[]
  /** The location of a cache that held nothing at the first miss. */
  emptyCache?: string | undefined
}

const NO_COUNTS: Counts = {
  calls: 0,
  hits: 0,
  foreign: 0,
  misses: 0,
  refused: 0,
  unread: 0,
  stored: 0,
  lost: 0,
  stopped: 0,
  bypassed: 0,
  rejected: 0,
}
const COUNTS = Object.keys(NO_COUNTS) as (keyof Counts)[]
const AMOUNTS = ['calls', 'input', 'output', 'cacheRead', 'cacheWrite', 'ms'] as const
export const NO_AMOUNTS: Sums = { calls: 0, input: 0, output: 0, cacheRead: 0, cacheWrite: 0, ms: 0 }
const MOST_METERS = 2000
const MOST_ADVICE = 10
/** Some models cost more above a prompt length, so long prompts are metered by the thousand tokens. */
const SHORT_PROMPT = 16_000

export const areTotals = anObject({
  ...alike(aNumber, ...COUNTS),
  meters: mapOf(
    anObject({
      ...alike(aNumber, ...AMOUNTS),
      ...alike(optional(aText), 'protocol', 'model', 'answeredBy'),
      destination: aText,
      side: (side) => side === 'saved' || side === 'spent',
    }),
  ),
  unreplayable: mapOf(
    anObject({ ...alike(aText, 'reason', 'example'), calls: aNumber, detail: optional(aText) }),
  ),
  advice: listOf(aText),
  emptyCache: optional(aText),
})

function noTotals(): Totals {
  return { ...NO_COUNTS, meters: {}, unreplayable: {}, advice: [] }
}

export function countsOf(totals: Counts): Counts {
  return Object.fromEntries(COUNTS.map((name) => [name, totals[name]])) as unknown as Counts
}

/** Counts calls as they end. */
export class Tally {
  readonly totals = noTotals()
  private meterCount = 0
  /** Spares most hits the making of a meter's name. */
  private recent: { context: CallContext; band: number; meter: Meter } | undefined

  add(context: CallContext, call: CallResult): void {
    const { totals } = this
    totals.calls++
    if (call.kind === 'hit') {
      totals.hits++
      if (call.foreign) totals.foreign++
      if (call.usage || isBilled(context)) measure(this.hitMeter(context, call), call)
      return
    }
    if (isMiss(call)) totals.misses++
    if (call.kind === 'refused') totals.refused++
    if (call.kind === 'bypass') totals.bypassed++
    if (call.kind === 'rejected') totals.rejected++
    if (call.why === 'not-read') totals.unread++
    if (wasStored(call)) totals.stored++
    if (call.notStored?.why === 'store-failed') totals.lost++
    if (call.error === OVER_BUDGET) totals.stopped++
    if (call.cacheWasEmpty) totals.emptyCache ??= context.cache
    if (call.advice) addAdvice(totals, call.advice)
    if (call.status === 200 && (call.usage || isBilled(context)))
      measure(this.meter('spent', context, call), call)
    const reason = unreplayableReason(call)
    if (!reason) return
    const example = `${context.method} ${context.destination}`
    const detail = call.notStored?.detail ?? call.detail
    ;(totals.unreplayable[reason] ??= { reason, calls: 0, example, detail }).calls++
  }

  private hitMeter(context: CallContext, call: CallResult): Meter {
    const band = bandOf(call.usage)
    if (this.recent?.context !== context || this.recent.band !== band)
      this.recent = { context, band, meter: this.meter('saved', context, call) }
    return this.recent.meter
  }

  private meter(side: Meter['side'], context: CallContext, { usage, answeredBy }: CallResult): Meter {
    const { meters } = this.totals
    const { destination, protocol, model } = context
    const counted = usage !== undefined
    const name = `${side} ${bandOf(usage)} ${model} ${destination}`
    if (meters[name]) return meters[name]
    if (this.meterCount === MOST_METERS)
      return (meters[`${side} ${counted}`] ??= { side, destination: '', counted, ...NO_AMOUNTS })
    this.meterCount++
    return (meters[name] = { side, destination, protocol, model, answeredBy, counted, ...NO_AMOUNTS })
  }
}

function isBilled({ method, protocol }: CallContext): boolean {
  return method !== 'GET' && !isFree(protocol)
}

/** Calls in one band are in one price tier. */
export function bandOf(usage: Usage | undefined): number {
  if (!usage) return -1
  return usage.input <= SHORT_PROMPT ? 0 : Math.ceil(usage.input / 1000)
}

export function measure(meter: Sums, { usage, ms }: Pick<CallResult, 'usage' | 'ms'>): void {
  meter.calls++
  meter.ms += ms ?? 0
  if (!usage) return
  meter.input += usage.input
  meter.output += usage.output
  meter.cacheRead += usage.cacheRead ?? 0
  meter.cacheWrite += usage.cacheWrite ?? 0
}

function unreplayableReason({ kind, why, notStored, error }: CallResult): string | undefined {
  if (error === OVER_BUDGET) return undefined
  if (kind === 'rejected') return 'rejected'
  if (kind === 'bypass') return why === 'step' ? undefined : why
  return notStored?.why
}

function addAdvice({ advice }: Totals, text: string): void {
  if (advice.length < MOST_ADVICE && !advice.includes(text)) advice.push(text)
}

export function sumOf(parts: Totals[]): Totals {
  const sum = noTotals()
  for (const part of parts) {
    for (const name of COUNTS) sum[name] += part[name]
    for (const [name, meter] of Object.entries(part.meters)) {
      const total = (sum.meters[name] ??= { ...meter, ...NO_AMOUNTS })
      for (const amount of AMOUNTS) total[amount] += meter[amount]
    }
    for (const each of Object.values(part.unreplayable))
      (sum.unreplayable[each.reason] ??= { ...each, calls: 0 }).calls += each.calls
    for (const text of part.advice) addAdvice(sum, text)
    sum.emptyCache ??= part.emptyCache
  }
  return sum
}
