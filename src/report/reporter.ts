// Watches an engine: counts each call, logs it, and gives the report of a run or of the whole command.
import { basename } from 'node:path'
import type { Engine } from '../engine/engine.ts'
import type { CallReport, Observer } from '../engine/outcome.ts'
import type { Run } from '../engine/run.ts'
import type { RequestRecord } from '../key/request.ts'
import type { Environment } from '../key/values.ts'
import type { Recordings } from '../recordings/recordings.ts'
import { type Counts, countsOf, Tally } from './costs/totals.ts'
import {
  type CallContext,
  type CallResult,
  contextOf,
  credentialRemover,
  isMiss,
  type LoggedCall,
  OVER_BUDGET,
  resultOf,
  sameContext,
  wasStored,
} from './log/calls.ts'
import type { LoggedCache } from './log/log-files.ts'
import { LogWriter } from './log/log-writer.ts'
import { abridged, lengthOf } from './log/logged-requests.ts'
import { logIn, type RunLog, type RunSummary, summarize } from './log/runs.ts'
import type { ExplainOptions } from './misses/explain.ts'
import { type RunReport, reportOf } from './report.ts'

export { exitStatusOf, type RunReport } from './report.ts'
export { renderReport } from './report-text.ts'

export interface ReporterOptions {
  caches: { recordings: Recordings; logged: LoggedCache }[]
  notes: string[]
  env: Environment
  /** Where `--report` goes. */
  file: string | undefined
  warn: (message: string) => void
}

/** What is known of one run, with the runs inside it. */
interface Account {
  startedAt: number
  tally: Tally
  /** The first few, so that they can be explained even if no log can be written. */
  refusals: { call: LoggedCall; request: RequestRecord | undefined }[]
}

const MOST_HELD_REFUSALS = 50
/** A longer request is read back from the log. */
const LONGEST_HELD = 2 ** 20
const LONGEST_REREAD = 20_000
const MOST_EXPLAINED = 20
/** How long a report may spend on indexing a cache. `reprise why` has no such limit. */
const INDEXING_MS = { afterProgram: 10_000, atShutdown: 1000 }

export class Reporter implements Observer {
  readonly log: LogWriter
  private readonly engine: Engine
  private readonly options: ReporterOptions
  private readonly accounts = new WeakMap<Run, Account>()
  private recent: { call: CallReport; context: CallContext; accounts: Account[] } | undefined
  private final: Promise<RunReport> | undefined
  private readonly finishUnasked = (): void => void this.finishCommand(Number(process.exitCode ?? 0))

  constructor(engine: Engine, options: ReporterOptions) {
    const { root } = engine
    const { env, warn, notes, caches, file } = options
    const safe = credentialRemover(root.tokenizer())
    this.engine = engine
    this.options = options
    this.log = new LogWriter({
      command: safe(root.command),
      env,
      warn,
      name: safe(basename(process.argv[1] ?? process.argv0)),
      mode: root.mode,
      caches: caches.map(({ logged }) => ({ ...logged, location: safe(logged.location) })),
      notes: notes.map(safe),
      totals: this.accountOf(root).tally.totals,
    })
    engine.observe(this)
    // A program that never closes its cache still gets its file.
    if (file) process.once('beforeExit', this.finishUnasked)
  }

  /** Names the command and starts its log. Gives the variables that make child processes report to it. */
  begin(name: string): Environment {
    this.log.summary.name = this.engine.root.tokenizer().text(name).slice(0, 200)
    return this.log.share()
  }

  runOpened(run: Run): void {
    this.accountOf(run)
  }

  call(call: CallReport): void {
    if (!this.recent || !sameContext(this.recent.call, call)) {
      const accounts: Account[] = []
      for (let run: Run | undefined = call.run; run; run = run.parent) accounts.push(this.accountOf(run))
      const context = contextOf(call)
      if (context.runName === this.log.summary.name) context.runName = undefined
      this.recent = { call: { ...call, request: undefined }, context, accounts }
    }
    const { context, accounts } = this.recent
    const result = resultOf(call)
    for (const account of accounts) account.tally.add(context, result)
    if (result.kind === 'hit') this.log.add(context, result)
    else this.noteUnserved(call, context, result, accounts)
  }

  /** A test's worker may be killed as soon as its run has closed. */
  runClosed(): void {
    if (this.log.hasBuffered) this.log.flush()
  }

  /** So far, in this process. Costs nothing: no prices, no explanations. */
  counts(run: Run = this.engine.root): Counts {
    return countsOf(this.accountOf(run).tally.totals)
  }

  /** Closes the run, and reports on its calls in this process. For the root, see `finishCommand`. */
  async finish(run: Run): Promise<RunReport> {
    if (!run.parent) return this.finishCommand()
    await this.engine.closeRun(run)
    const { startedAt, tally } = this.accountOf(run)
    const name = run.tokenizer().text(run.name ?? this.log.summary.name)
    const own = { ...this.log.summary, name, mode: run.mode, startedAt, totals: tally.totals, ended: true }
    return this.report(this.heldLog(run, summarize(run.id, [own])), INDEXING_MS.afterProgram)
  }

  /**
   * Ends the log and writes the `--report` file. The report counts every process that was started inside
   * this one. `exitStatus` is the program's own.
   */
  finishCommand(exitStatus?: number): Promise<RunReport> {
    return (this.final ??= this.conclude(exitStatus))
  }

  async close(): Promise<void> {
    if (this.options.file || this.final) await this.finishCommand()
    this.log.end()
    this.log.dispose()
  }

  private noteUnserved(
    call: CallReport,
    context: CallContext,
    result: CallResult,
    accounts: Account[],
  ): void {
    const request = call.request && isMiss(result) ? loggable(call.request, context, call.run) : undefined
    this.log.add(context, result, request && wasStored(result) ? abridged(request) : request)
    const isRefused = result.kind === 'refused'
    const held =
      isRefused && request && this.log.isKept && lengthOf(request) > LONGEST_HELD ? undefined : request
    for (const { refusals, tally } of isRefused ? accounts : []) {
      if (refusals.length < MOST_HELD_REFUSALS)
        refusals.push({ call: { number: tally.totals.calls, ...context, ...result }, request: held })
    }
    // These decide an exit status, and the client may be about to run `reprise why` or be killed.
    if (isRefused || result.error === OVER_BUDGET || result.notStored?.why === 'store-failed')
      this.log.flush()
  }

  private async conclude(exitStatus: number | undefined): Promise<RunReport> {
    const { log, engine, options } = this
    process.off('beforeExit', this.finishUnasked)
    await engine.root.idle()
    log.end(exitStatus)
    const others = log.others().filter(({ writer }) => log.covers(writer))
    const summary = { ...summarize(log.id, [log.summary, ...others]), exitStatus }
    const isLogged = log.isKept || others.length > 0
    const run = isLogged
      ? logIn(log.folder, summary, (writer) => log.covers(writer))
      : this.heldLog(engine.root, summary)
    const withinMs = exitStatus === undefined ? INDEXING_MS.atShutdown : INDEXING_MS.afterProgram
    // A long-lived server should stop without reading its whole log.
    const isLong = others.length === 0 && summary.totals.calls > LONGEST_REREAD
    const report = await this.report(isLong ? this.heldLog(engine.root, summary) : run, withinMs)
    if (!options.file) return report
    const { writeReport } = await import('./report-file.ts')
    const fileError = await writeReport(options.file, report, run, this.explainOptions(withinMs))
    if (fileError) options.warn(fileError)
    return { ...report, fileError }
  }

  private async report(run: RunLog, withinMs: number): Promise<RunReport> {
    const explain = run.totals.refused > 0 ? await import('./misses/explain.ts') : undefined
    const explanations = await explain?.explainRun(run, {
      ...this.explainOptions(withinMs),
      only: 'refused',
      limit: MOST_EXPLAINED,
    })
    return { ...(await reportOf(run, explanations)), logId: this.log.isKept ? this.log.id : undefined }
  }

  private explainOptions(withinMs: number): ExplainOptions {
    const { caches, env } = this.options
    return { open: caches.map((cache) => cache.recordings), env, withinMs }
  }

  private heldLog(run: Run, summary: RunSummary): RunLog {
    const { refusals } = this.accountOf(run)
    const logged = logIn(this.log.folder, summary)
    return {
      ...summary,
      calls: () => refusals.map(({ call }) => call),
      request: (key) => refusals.find(({ call }) => call.key === key)?.request ?? logged.request(key),
    }
  }

  private accountOf(run: Run): Account {
    let account = this.accounts.get(run)
    if (!account)
      this.accounts.set(run, (account = { startedAt: Date.now(), tally: new Tally(), refusals: [] }))
    return account
  }
}

/** The body is tokenized already. Its address is not, and the rest of a keyed request holds secrets. */
function loggable(request: RequestRecord, { destination }: CallContext, run: Run): RequestRecord {
  const { method, sample, fields, conversation, messages } = request
  const safe = credentialRemover(run.tokenizer())
  const headers = Object.fromEntries(
    Object.entries(request.headers).map(([name, value]) => [name, safe(value)]),
  )
  return { method, destination, headers, sample: sample && safe(sample), fields, conversation, messages }
}
