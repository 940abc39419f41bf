// Reads run logs and JSON reports. Everything that it gives is plain data, except a `RunLog`'s two readers.
import { readFileSync, statSync } from 'node:fs'
import { basename, join } from 'node:path'
import { codeOf, messageOf, UsageError } from '../../errors.ts'
import type { RequestRecord } from '../../key/request.ts'
import type { Environment } from '../../key/values.ts'
import { entryId, fileText } from '../../recordings/entry.ts'
import { latestFirst } from '../../state.ts'
import { sumOf, type Totals } from '../costs/totals.ts'
import type { Explanation } from '../misses/explanation.ts'
import { type LoggedCall, wasStored } from './calls.ts'
import { isReport } from './log-checks.ts'
import {
  type CallBatch,
  LOG_FORMAT,
  type LoggedCache,
  logIdOf,
  logsFolder,
  readJournal,
  readSummaries,
  type WriterSummary,
} from './log-files.ts'
import { type RequestLine, requestsIn } from './logged-requests.ts'

/** One command, with all of its processes. */
export interface RunSummary {
  id: string
  name: string
  mode: string
  /** ISO 8601. */
  startedAt: string
  updatedAt: string
  /** `cut-short` if a process died before it had written all of its calls. */
  state: 'running' | 'ended' | 'cut-short'
  /** The command's own, where it is known. */
  exitStatus?: number | undefined
  caches: LoggedCache[]
  notes: string[]
  totals: Totals
}

export interface RunLog extends RunSummary {
  /** In order of arrival. Fewer than `totals.calls` if the log reached its bound. */
  calls(): LoggedCall[]
  /** The request of a call that missed. A hit's is in the cache, and so are the very long parts of a recorded one. */
  request(key: string): RequestRecord | undefined
  /** Set if it was read from a JSON report, with the misses as they were explained where it ran. */
  file?: { path: string; explanations: Explanation[] }
}

/** The members of a JSON report that make it a RUN. */
export interface PortableLog {
  format: number
  explanations: Explanation[]
  log: { summary: RunSummary; calls: LoggedCall[]; requests: RequestLine[] }
}

/** The most recently active first. */
export function listRuns({ env, limit }: { env?: Environment; limit?: number } = {}): RunSummary[] {
  const logs = logsFolder(env)
  return latestFirst(logs)
    .slice(0, limit)
    .flatMap((id) => summaryIn(join(logs, id)) ?? [])
}

/** `reference` is an id, the start of one, or a JSON report. Without it, the latest run. */
export function readRun(reference?: string, env?: Environment): RunLog {
  if (reference && statSync(reference, { throwIfNoEntry: false })?.isFile()) return readReportFile(reference)
  return readRunById(reference, env)
}

/** Never takes `start` for a file's name. */
export function readRunById(start?: string, env?: Environment): RunLog {
  const logs = logsFolder(env)
  const ids = latestFirst(logs)
  const exact = start === undefined ? undefined : ids.find((id) => id === logIdOf(start))
  const matches = exact ? [exact] : ids.filter((id) => id.startsWith(start ?? ''))
  if (start !== undefined && matches.length > 1) {
    const some = matches.slice(0, 3).join(', ')
    throw new UsageError(
      `${matches.length} runs start with "${start}", such as ${some}. Give more of the id.`,
    )
  }
  for (const id of matches) {
    const summary = summaryIn(join(logs, id))
    if (summary) return logIn(join(logs, id), summary)
  }
  throw new UsageError(
    start === undefined
      ? `No run is logged in ${logs}. Start one with \`reprise run -- COMMAND\`, or name a JSON report.`
      : `There is no run or report file "${start}". \`reprise runs\` lists the runs.`,
  )
}

function summaryIn(folder: string): RunSummary | undefined {
  const all = readSummaries(folder)
  const writers = all.filter((each) => each !== null)
  if (writers.length === 0) return undefined
  const summary = summarize(basename(folder), writers)
  return writers.length < all.length ? { ...summary, state: 'cut-short' } : summary
}

/** The first writer names the run. */
export function summarize(id: string, writers: WriterSummary[]): RunSummary {
  const depth = (each: WriterSummary): number => each.writer.split('.').length
  const top = Math.min(...writers.map(depth))
  const outermost = writers.filter((each) => depth(each) === top)
  const { name, mode, startedAt } = outermost[0] as WriterSummary
  const unended = outermost.filter((each) => !each.ended)
  const isWhole = unended.length === 0 && writers.every((each) => each.flushed)
  const caches = new Map(writers.flatMap((each) => each.caches).map((cache) => [cache.location, cache]))
  return {
    id,
    name,
    mode,
    startedAt: new Date(startedAt).toISOString(),
    updatedAt: new Date(Math.max(...writers.map((each) => each.updatedAt))).toISOString(),
    state: isWhole ? 'ended' : unended.some(isAlive) ? 'running' : 'cut-short',
    exitStatus: (outermost.find((each) => each.exitStatus) ?? outermost[0])?.exitStatus,
    caches: [...caches.values()],
    notes: [...new Set(writers.flatMap((each) => each.notes))],
    totals: sumOf(writers.map((each) => each.totals)),
  }
}

function isAlive({ pid }: WriterSummary): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return codeOf(error) === 'EPERM'
  }
}

export function logIn(folder: string, summary: RunSummary, covers = (_writer: string) => true): RunLog {
  let calls: LoggedCall[] | undefined
  let requests: RunLog['request'] | undefined
  const readCalls = (): LoggedCall[] => {
    const all = readJournal<CallBatch>(folder, 'calls')
      .filter(({ writer }) => covers(writer))
      .flatMap(({ context, calls: results }) => results.map((each) => ({ number: 0, ...context, ...each })))
      .sort((a, b) => a.at - b.at)
    // The earliest are the ones that a full log drops.
    const dropped = Math.max(0, summary.totals.calls - all.length)
    const first = statSync(join(folder, 'calls.jsonl.old'), { throwIfNoEntry: false }) ? dropped + 1 : 1
    for (const [i, call] of all.entries()) call.number = first + i
    return all
  }
  return {
    ...summary,
    calls: () => (calls ??= readCalls()),
    request: (key) => (requests ??= requestsIn(readJournal(folder, 'requests')))(key),
  }
}

function readReportFile(path: string): RunLog {
  const refusal = (cause: string): UsageError =>
    new UsageError(`${path} is not a JSON report: ${cause}. Write one with --report FILE.json.`)
  let file: Partial<PortableLog> | null
  try {
    file = JSON.parse(fileText(readFileSync(path))) as typeof file
  } catch (error) {
    throw refusal(error instanceof SyntaxError ? 'it is not whole JSON' : messageOf(error))
  }
  if (typeof file?.format === 'number' && file.format > LOG_FORMAT)
    throw new UsageError(`${path} was written by a newer release. Upgrade llm-reprise to read it.`)
  const { log, explanations = [] } = file ?? {}
  if (!log) throw refusal('it has no log of calls')
  if (!isReport(file)) throw refusal('its log of calls is damaged')
  return {
    ...log.summary,
    calls: () => log.calls,
    request: requestsIn(log.requests),
    file: { path, explanations },
  }
}

export function entryIdOf({ key, draw }: LoggedCall): string | undefined {
  return key && draw !== undefined ? entryId(key, draw) : undefined
}

/**
 * The entries that a run was served (`hit`) or wrote (`stored`) in the cache at `location`, or in any.
 * A `foreign` hit is listed under our key, which is not the name of MAS's entry.
 */
export function entriesUsed(run: RunLog, location?: string): { hit: Set<string>; stored: Set<string> } {
  const used = { hit: new Set<string>(), stored: new Set<string>() }
  for (const call of run.calls()) {
    const id = location === undefined || call.cache === location ? entryIdOf(call) : undefined
    if (id && call.kind === 'hit') used.hit.add(id)
    if (id && wasStored(call)) used.stored.add(id)
  }
  return used
}

/** Why a run may have needed entries that its log does not name, as a clause such as "it is still running". */
export function whyIncomplete(run: RunLog): string | undefined {
  const { calls, refused, stopped, lost } = run.totals
  if (run.state === 'running') return 'it is still running'
  if (run.state === 'cut-short') return 'one of its processes ended before its log was written'
  if (run.exitStatus) return `it failed with exit status ${run.exitStatus}`
  if (refused > 0) return 'strict mode refused some of its calls'
  if (stopped > 0) return '--max-cost stopped some of its calls'
  if (lost > 0) return 'the store failed to keep some of its answers'
  const logged = run.calls().length
  return logged < calls ? `its log holds only ${logged} of its ${calls} calls` : undefined
}
