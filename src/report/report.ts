// From a run's totals to its report.
import type { BypassReason, NotStoredReason } from '../engine/outcome.ts'
import { loadPrices, priceOfAll } from './costs/prices.ts'
import { type Counts, countsOf, type Totals, type Unreplayable } from './costs/totals.ts'
import type { LoggedCache } from './log/log-files.ts'
import type { RunSummary } from './log/runs.ts'
import type { Explanation } from './misses/explanation.ts'
import { count, counted } from './text/words.ts'

export interface Amounts {
  calls: number
  inputTokens: number
  outputTokens: number
  /** US dollars at list prices, for the calls that have one. Null if there are calls and none has. */
  dollars: number | null
  /** Calls that `dollars` leaves out, because the model's price or the token counts are unknown. */
  unpriced: number
  /** Time at the provider; for hits, as recorded. */
  ms: number
}

export interface Costs {
  /** What the hits cost when they were recorded. */
  saved: Amounts
  spent: Amounts
  unknownModels: string[]
  /** Answers that reported no token counts. */
  uncounted: number
}

export interface RunReport extends Counts, Costs {
  id: string
  name: string
  mode: string
  startedAt: string
  /** The program's own, where it is known. */
  exitStatus?: number | undefined
  /** What to give `reprise why`. Absent if no log could be kept. */
  logId?: string | undefined
  caches: LoggedCache[]
  /** Hits as a share of the calls that were looked up. Null if none was. */
  servedRate: number | null
  warning?: { kind: 'no-calls' | 'empty-cache' | 'low-rate'; message: string } | undefined
  notes: string[]
  advice: string[]
  unreplayable: (Unreplayable & { message: string })[]
  /** Of the strict misses. */
  explanations: Explanation[]
  /** Why the `--report` file could not be written. */
  fileError?: string | undefined
}

const LOW_RATE = 0.2

export const WHY_UNREPLAYABLE: Record<string, string> = {
  off: 'the cache was off',
  mode: 'read mode stores nothing',
  'not-cacheable': 'the endpoint is not one that is cached',
  stateful: 'the request changes state at the provider',
  rejected: 'reprise could not accept the request',
  failed: 'the provider gave an error or no answer',
  incomplete: 'the answer was not whole',
  'hung-up': 'the program hung up before the answer ended',
  refusal: 'a content filter stopped the answer, outside a run',
  credential: 'the answer holds a credential',
  'too-large': 'the answer is too large',
  'newer-format': 'a newer release wrote the entry',
  'lost-claim': 'another process recorded the request first',
  'store-failed': 'the store failed to keep the answer',
} satisfies Record<NotStoredReason | Exclude<BypassReason, 'step'> | 'rejected', string>

/** Loads the price list only if some answer has token counts. */
export async function reportOf(run: RunSummary, explanations: Explanation[] = []): Promise<RunReport> {
  const { id, name, mode, startedAt, exitStatus, caches, notes, totals } = run
  return {
    id,
    name,
    mode,
    startedAt,
    exitStatus,
    logId: id,
    caches,
    warning: warningOf(totals),
    servedRate: servedRateOf(totals),
    ...countsOf(totals),
    ...(await costsOf(totals, new Date(startedAt))),
    notes,
    advice: [...totals.advice],
    unreplayable: Object.values(totals.unreplayable).map((each) => {
      return { ...each, message: WHY_UNREPLAYABLE[each.reason] ?? each.reason }
    }),
    explanations,
  }
}

function servedRateOf({ hits, misses, unread }: Counts): number | null {
  const lookups = hits + misses - unread
  return lookups > 0 ? hits / lookups : null
}

function warningOf(totals: Totals): RunReport['warning'] {
  const { calls, hits, misses, unread, stored, emptyCache } = totals
  if (calls === 0) {
    const remedy = 'If the program made any, check that its client takes its base URL from the environment.'
    return { kind: 'no-calls', message: `No LLM call reached reprise. ${remedy}` }
  }
  const rate = servedRateOf(totals)
  if (rate === null || rate >= LOW_RATE) return undefined
  if (emptyCache) {
    const next =
      stored > 0
        ? `The next run can replay the ${counted(stored, 'answer')} recorded now.`
        : 'Record a run first, or name another cache with --cache.'
    return { kind: 'empty-cache', message: `The cache at ${emptyCache} was empty. ${next}` }
  }
  const low = `Under 20% of the calls were served from the cache (${count(hits)} of ${count(hits + misses - unread)}).`
  // A strict miss is explained just below.
  const hint =
    totals.refused > 0 ? '' : ' Unless they are new, something in the requests changes from run to run.'
  return { kind: 'low-rate', message: low + hint }
}

/** `at` picks among prices that changed over time. */
export async function costsOf({ meters }: Pick<Totals, 'meters'>, at?: Date): Promise<Costs> {
  const costs: Costs = { saved: noAmounts(), spent: noAmounts(), unknownModels: [], uncounted: 0 }
  // A server's meters go on counting while the prices load.
  for (const meter of Object.values(meters).map((each) => ({ ...each }))) {
    const side = costs[meter.side]
    side.calls += meter.calls
    side.inputTokens += meter.input
    side.outputTokens += meter.output
    side.ms += meter.ms
    const price = meter.counted ? priceOfAll(await loadPrices(), meter, at) : undefined
    if (price !== undefined) side.dollars = (side.dollars ?? 0) + price
    else side.unpriced += meter.calls
    const model = meter.model ?? meter.answeredBy ?? 'an unnamed model'
    if (!meter.counted) costs.uncounted += meter.calls
    else if (price === undefined && !costs.unknownModels.includes(model)) costs.unknownModels.push(model)
  }
  for (const side of [costs.saved, costs.spent])
    if (side.calls > 0 && side.unpriced === side.calls) side.dollars = null
  return costs
}

function noAmounts(): Amounts {
  return { calls: 0, inputTokens: 0, outputTokens: 0, dollars: 0, unpriced: 0, ms: 0 }
}

/** For a command that itself succeeded. */
export function exitStatusOf({
  refused,
  stopped,
  lost,
  fileError,
}: Counts & { fileError?: string | undefined }): number {
  return refused > 0 || stopped > 0 ? 3 : lost > 0 ? 4 : fileError ? 1 : 0
}
