// Where two runs part. Calls are matched by key, so runs that only interleave differently have no fork.
import { differencesOf } from '../../key/difference.ts'
import type { RequestRecord } from '../../key/request.ts'
import { type Counts, countsOf, Tally } from '../costs/totals.ts'
import { promptOf } from '../entries/prompt.ts'
import type { LoggedCall } from '../log/calls.ts'
import { type CacheChoice, RunCaches } from '../log/run-caches.ts'
import type { RunLog } from '../log/runs.ts'
import { type Costs, costsOf } from '../report.ts'
import { withFilesDigested } from './attachments.ts'
import { diagnoseDifferences } from './causes.ts'
import type { Comparison, Diagnosis } from './explanation.ts'

export interface ForkSide {
  run: { id: string; name: string; calls: number }
  /** Its first call that the other run lacks. Absent if it has none. */
  call?: LoggedCall | undefined
  prompt?: string | undefined
  /** Of that call and all after it. */
  after: Counts & Costs
  /** Its earliest calls are no longer in its log. */
  partial: boolean
}

export interface Fork {
  /** How many calls the runs share before they part. */
  shared: number
  /** How many more requests both runs make afterwards. */
  sharedLater: number
  sides: [ForkSide, ForkSide]
  /** `removed` text is the first run's. Absent unless both sides have a call whose request is known. */
  difference?: (Diagnosis & Comparison) | undefined
}

export async function forkOf(
  a: RunLog,
  b: RunLog,
  options: CacheChoice & { uncut?: boolean } = {},
): Promise<Fork> {
  const [onlyA, onlyB] = [unmatched(a.calls(), b.calls()), unmatched(b.calls(), a.calls())]
  const first = onlyA[0]
  // Tests that run side by side reach their own forks in any order.
  const second = onlyB.find((call) => call.runName === first?.runName) ?? onlyB[0]
  const [before, after] = await Promise.all([
    first && requestOf(a, first, options),
    second && requestOf(b, second, options),
  ])
  const matched = a.calls().length - onlyA.length
  const shared = Math.min(
    first ? a.calls().indexOf(first) : matched,
    second ? b.calls().indexOf(second) : matched,
  )
  const { uncut } = options
  return {
    shared,
    sharedLater: matched - shared,
    sides: [await sideOf(a, first, before), await sideOf(b, second, after)],
    difference:
      before && after && diagnoseDifferences(differencesOf(before, after), { cache: second?.cache, uncut }),
  }
}

async function requestOf(
  run: RunLog,
  call: LoggedCall,
  choice: CacheChoice,
): Promise<RequestRecord | undefined> {
  const caches = new RunCaches(run, choice)
  const request = await caches.requestOf(call).finally(() => caches.close())
  return request && withFilesDigested(request)
}

function unmatched(calls: LoggedCall[], others: LoggedCall[]): LoggedCall[] {
  const nameOf = ({ key, method, destination }: LoggedCall): string => key ?? `${method} ${destination}`
  const left = new Map<string, number>()
  for (const name of others.map(nameOf)) left.set(name, (left.get(name) ?? 0) + 1)
  return calls.filter((call) => {
    const count = left.get(nameOf(call)) ?? 0
    left.set(nameOf(call), count - 1)
    return count <= 0
  })
}

async function sideOf(run: RunLog, call?: LoggedCall, request?: RequestRecord): Promise<ForkSide> {
  const calls = run.calls()
  const tally = new Tally()
  for (const each of call ? calls.slice(calls.indexOf(call)) : []) tally.add(each, each)
  return {
    run: { id: run.id, name: run.name, calls: run.totals.calls },
    call,
    prompt: request && promptOf(request, 60),
    after: { ...countsOf(tally.totals), ...(await costsOf(tally.totals, new Date(run.startedAt))) },
    partial: calls.length < run.totals.calls,
  }
}
