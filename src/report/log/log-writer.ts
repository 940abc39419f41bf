// One process's writing to its command's log. A failure here is a warning, never a failed call.
import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { performance } from 'node:perf_hooks'
import { clearTimeout, setTimeout } from 'node:timers'
import { messageOf } from '../../errors.ts'
import type { RequestRecord } from '../../key/request.ts'
import type { Environment } from '../../key/values.ts'
import { makePrivateFolder, replacePrivateFile } from '../../state.ts'
import type { CallContext, CallResult } from './calls.ts'
import {
  type CallBatch,
  Journal,
  LOG_FORMAT,
  logIdOf,
  logsFolder,
  readSummaries,
  sweepLogs,
  type WriterSummary,
} from './log-files.ts'
import { RequestWriter } from './logged-requests.ts'

const FLUSH_MS = 200
const CLOCK_TOLERANCE_MS = 1000
const MOST_BUFFERED_CALLS = 2000
const MOST_BUFFERED_REQUESTS = 64
const MOST_REMEMBERED_PARTS = 50_000
/** The logs are weighed each time that a process has written this much more. */
const WEIGH_BYTES = 4 * 2 ** 20

const unended = new Set<LogWriter>()
let watchesExit = false

export interface LogOptions extends Pick<WriterSummary, 'name' | 'mode' | 'caches' | 'notes' | 'totals'> {
  command: string
  env: Environment
  warn: (message: string) => void
}

export class LogWriter {
  readonly id: string
  readonly summary: WriterSummary
  /** Whether a process around this one reports for it. */
  readonly isInner: boolean
  folder: string
  private readonly warn: (message: string) => void
  private readonly calls = new Journal('calls')
  private readonly requests = new Journal('requests')
  private requestWriter = new RequestWriter()
  private batches: CallBatch[] = []
  private missed: [key: string, request: RequestRecord][] = []
  private buffered = 0
  private timer: NodeJS.Timeout | undefined
  private weighedAt: number | undefined
  private isTemporary = false
  private hasFailed = false
  private clockError = 0

  constructor({ command, env, warn, ...described }: LogOptions) {
    // The whole path is inherited, since a child may have another home directory.
    const outer = env.REPRISE_LOG
    const own = randomBytes(4).toString('hex')
    this.isInner = Boolean(outer)
    this.folder = outer ? dirname(outer) : join(logsFolder(env), logIdOf(command))
    this.id = basename(this.folder)
    this.warn = warn
    const now = this.trueTime(Date.now())
    this.summary = {
      format: LOG_FORMAT,
      writer: outer ? `${basename(outer)}.${own}` : own,
      pid: process.pid,
      startedAt: now,
      updatedAt: now,
      ...described,
      charged: 0,
      flushed: true,
      ended: false,
    }
  }

  /** False if the log cannot be found by its id later. */
  get isKept(): boolean {
    return !this.isTemporary && !this.hasFailed
  }

  /** Starts the log, and gives the variables with which other processes join it. */
  share(): Environment {
    this.flush()
    // Their strict misses decide the exit status, so they need some place to report to.
    if (this.hasFailed && !this.isInner) {
      this.attempt(() => {
        this.folder = join(mkdtempSync(join(tmpdir(), 'reprise-')), this.id)
        this.isTemporary = true
      })
    }
    return { REPRISE_LOG: join(this.folder, this.summary.writer) }
  }

  add(context: CallContext, call: CallResult, missed?: RequestRecord): void {
    call.at = this.trueTime(call.at)
    const batch = this.batches[this.batches.length - 1]
    if (batch?.context === context) batch.calls.push(call)
    else this.batches.push({ writer: this.summary.writer, context, calls: [call] })
    if (missed && call.key) this.missed.push([call.key, missed])
    if (!this.timer) {
      this.timer = setTimeout(() => this.flush(), FLUSH_MS).unref()
      // Should the process be killed now, nobody may take its log for whole.
      this.attempt(() => this.writeSummary(false))
    }
    if (++this.buffered >= MOST_BUFFERED_CALLS || this.missed.length >= MOST_BUFFERED_REQUESTS)
      this.writeBuffered()
  }

  get hasBuffered(): boolean {
    return this.timer !== undefined
  }

  flush(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    this.writeBuffered()
    this.attempt(() => this.writeSummary(true))
    this.attempt(() => this.sweep())
  }

  /** A process that made no call and shared nothing leaves no log. */
  end(exitStatus?: number): void {
    if (this.summary.ended) return
    Object.assign(this.summary, { ended: true, exitStatus })
    if (unended.delete(this)) this.flush()
  }

  /** After the last reading. */
  dispose(): void {
    if (this.isTemporary) this.attempt(() => rmSync(dirname(this.folder), { recursive: true, force: true }))
  }

  /** What the command's other processes have written so far. */
  others(): WriterSummary[] {
    const all = this.attempt(() => readSummaries(this.folder)) ?? []
    return all.filter((each): each is WriterSummary => each !== null && each.writer !== this.summary.writer)
  }

  /** Whether this process's report speaks for that writer. */
  covers(writer: string): boolean {
    return !this.isInner || writer.startsWith(this.summary.writer)
  }

  /** Under `--clock` or a test's fake timers, this process's calls must still sort among the others'. */
  private trueTime(time: number): number {
    if (!this.isInner) return time
    const error = Math.round(Date.now() - performance.timeOrigin - performance.now())
    if (Math.abs(error - this.clockError) > CLOCK_TOLERANCE_MS) this.clockError = error
    return time - this.clockError
  }

  private writeBuffered(): void {
    const { batches, missed, folder } = this
    if (batches.length === 0) return
    this.batches = []
    this.missed = []
    this.buffered = 0
    this.attempt(() => {
      makePrivateFolder(folder)
      if (missed.length > 0) {
        this.requests.append(folder, (isFresh) => {
          if (isFresh || this.requestWriter.size > MOST_REMEMBERED_PARTS)
            this.requestWriter = new RequestWriter()
          return missed.flatMap(([key, request]) => this.requestWriter.linesOf(key, request))
        })
      }
      this.calls.append(folder, () => batches)
    })
  }

  private writeSummary(flushed: boolean): void {
    const { summary } = this
    if (!summary.ended) endAtExit(this)
    summary.flushed = flushed
    summary.updatedAt = this.trueTime(Date.now())
    replacePrivateFile(join(this.folder, `${summary.writer}.json`), JSON.stringify(summary))
  }

  private sweep(): void {
    if (this.isInner || this.isTemporary) return
    const written = this.calls.written + this.requests.written
    // Other processes may have written much that this one has not seen.
    const isLarge =
      written - (this.weighedAt ?? 0) > WEIGH_BYTES || (this.summary.ended && this.others().length > 0)
    if (this.weighedAt !== undefined && !isLarge) return
    this.weighedAt = written
    sweepLogs(dirname(this.folder), isLarge)
  }

  private attempt<Result>(action: () => Result): Result | undefined {
    try {
      return action()
    } catch (error) {
      if (!this.hasFailed) {
        const remedy =
          'Calls are not affected, but `reprise why` needs it. Set REPRISE_STATE_DIR to a writable place.'
        this.warn(`The run log cannot be written: ${messageOf(error)}. ${remedy}`)
      }
      this.hasFailed = true
      return undefined
    }
  }
}

function endAtExit(writer: LogWriter): void {
  unended.add(writer)
  if (watchesExit) return
  watchesExit = true
  process.on('exit', (status) => {
    for (const each of unended) each.end(status)
  })
}
