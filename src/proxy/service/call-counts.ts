// Plain counters, so that a call costs a few additions and the metrics library loads only for a scrape.
import type { Engine } from '../../engine/engine.ts'
import type { CallReport, Observer, Outcome } from '../../engine/outcome.ts'
import type { Usage } from '../../protocols/protocol.ts'

export const DURATION_BOUNDS_MS = [1, 5, 25, 100, 500, 2500, 10_000, 30_000, 120_000]

export class KindCounts {
  readonly reasons = new Map<string, number>()
  /** The last is for calls beyond every bound. */
  readonly durations = [...DURATION_BOUNDS_MS.map(() => 0), 0]
  totalMs = 0
  inputTokens = 0
  outputTokens = 0
}

/** Every key comes from a closed set. None comes from a request, as a model's name would. */
export class CallCounts implements Observer {
  readonly kinds = new Map<Outcome['kind'], KindCounts>()
  readonly notStored = new Map<string, number>()

  constructor(engine: Engine) {
    engine.observe(this)
  }

  call({ outcome, startedAt }: CallReport): void {
    let counts = this.kinds.get(outcome.kind)
    if (!counts) this.kinds.set(outcome.kind, (counts = new KindCounts()))
    countUp(counts.reasons, reasonOf(outcome) ?? '')
    const ms = Math.max(0, Date.now() - startedAt)
    let bucket = 0
    while (ms > (DURATION_BOUNDS_MS[bucket] ?? Infinity)) bucket++
    counts.durations[bucket] = (counts.durations[bucket] as number) + 1
    counts.totalMs += ms
    const usage = usageOf(outcome)
    counts.inputTokens += usage?.input ?? 0
    counts.outputTokens += usage?.output ?? 0
    if (outcome.kind === 'miss' && outcome.live.notStored) countUp(this.notStored, outcome.live.notStored.why)
  }
}

export function countUp(counts: Map<string, number>, key: string): void {
  counts.set(key, (counts.get(key) ?? 0) + 1)
}

export function reasonOf(outcome: Outcome): string | undefined {
  return outcome.kind === 'hit' ? undefined : outcome.kind === 'rejected' ? outcome.code : outcome.why
}

export function usageOf(outcome: Outcome): Usage | undefined {
  return outcome.kind === 'hit' ? outcome.usage : 'live' in outcome ? outcome.live?.usage : undefined
}
