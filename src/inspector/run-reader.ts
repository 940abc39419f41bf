// An open page asks again every second, so what was read from a run is kept until its log changes.
import { LRUCache } from 'lru-cache'
import type { RequestRecord } from '../key/request.ts'
import { directoryOf } from '../recordings/visit.ts'
import { promptOf } from '../report/entries/prompt.ts'
import { type LoggedCall, wasStored } from '../report/log/calls.ts'
import { MOST_LOGS } from '../report/log/log-files.ts'
import { type CacheChoice, RunCaches } from '../report/log/run-caches.ts'
import { listRuns, type RunLog, type RunSummary, readRunById } from '../report/log/runs.ts'
import { reportOf } from '../report/report.ts'
import type { CallRow, RunRow } from './views.ts'

const PROMPT_LENGTH = 160

export class RunReader {
  private readonly choice: CacheChoice
  /** Two, for a fork. */
  private readonly logs = new LRUCache<string, RunLog>({ max: 2 })
  private readonly rows = new LRUCache<string, RunRow>({ max: 2 * MOST_LOGS })
  private readonly prompts = new LRUCache<string, string>({ max: 10_000 })

  constructor(choice: CacheChoice) {
    this.choice = choice
  }

  /** The latest to start goes first, so that runs in progress keep their places. */
  async latest(limit?: number): Promise<RunRow[]> {
    const runs = listRuns({ limit }).sort((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt))
    return Promise.all(runs.map((run) => this.row(run)))
  }

  log(id: string): RunLog {
    const fresh = readRunById(id)
    const kept = this.logs.get(fresh.id)
    if (kept && versionOf(kept) === versionOf(fresh)) return kept
    this.logs.set(fresh.id, fresh)
    return fresh
  }

  async row(run: RunSummary): Promise<RunRow> {
    const version = versionOf(run)
    const kept = this.rows.get(run.id)
    const row = kept?.version === version ? kept : { ...(await reportOf(run)), state: run.state, version }
    this.rows.set(run.id, row)
    return row
  }

  async withPrompts(run: RunLog, calls: LoggedCall[]): Promise<CallRow[]> {
    const caches = new RunCaches(run, this.choice)
    const rows: CallRow[] = []
    const unreachable = new Set<string | undefined>()
    // One at a time, since each request may be huge.
    for (const call of calls) {
      const { key = '', cache } = call
      if (!this.prompts.has(key) && !(call.kind === 'hit' && unreachable.has(cache))) {
        const request = await requestOf(call, caches).catch(() => void unreachable.add(cache))
        if (request) this.prompts.set(key, promptOf(request, PROMPT_LENGTH) ?? '')
      }
      rows.push({ ...call, prompt: this.prompts.get(key) })
    }
    await caches.close()
    return rows
  }
}

/** A page's worth of files is quicker to read than a long run's log of requests. */
async function requestOf(call: LoggedCall, caches: RunCaches): Promise<RequestRecord | undefined> {
  const recordings = wasStored(call) && (await caches.of(call).catch(() => undefined))
  const stored = recordings && directoryOf(recordings) && (await caches.storedRequestOf(call))
  return stored || caches.requestOf(call)
}

function versionOf({ updatedAt, state, totals }: RunSummary): string {
  return `${updatedAt} ${state} ${totals.calls}`
}
