// The runs that clients have opened over HTTP. A client may die without closing its own, so they are bounded.
import { mintRunId, type Run, type RunOptions } from '../engine/run.ts'
import { RepriseError } from '../errors.ts'
import type { RunReport } from '../report/reporter.ts'
import type { Instance } from '../setup/instance.ts'

export const MOST_OPEN_RUNS = 1024
const HOUR_MS = 3_600_000
const LONGEST_IDLE_MS = HOUR_MS
const LONGEST_LIFE_MS = 24 * HOUR_MS

export class OpenRuns {
  private readonly instance: Instance
  private readonly runs = new Map<string, { run: Run; idle: NodeJS.Timeout; life: NodeJS.Timeout }>()

  constructor(instance: Instance) {
    this.instance = instance
  }

  open(options: RunOptions, parent: Run): Run {
    if (this.runs.size >= MOST_OPEN_RUNS) {
      const message = `${MOST_OPEN_RUNS} runs are open. Close each with DELETE on its URL when it is done.`
      throw new RepriseError('reprise_too_many_runs', message, 429)
    }
    const id = mintRunId()
    // A server's clients have nothing to do with each other, unless they say so.
    const command = parent.parent ? parent.command : (options.command ?? id)
    const run = this.instance.engine.openRun({ ...options, id, command }, parent)
    const expire = (): void => void this.instance.engine.closeRun(this.take(id))
    const idle = setTimeout(expire, LONGEST_IDLE_MS).unref()
    this.runs.set(id, { run, idle, life: setTimeout(expire, LONGEST_LIFE_MS).unref() })
    return run
  }

  use(id: string): Run {
    const open = this.runs.get(id)
    if (!open) {
      const message =
        'That run is not open: it was closed, it expired, or another server has it. Open a new one.'
      throw new RepriseError('reprise_unknown_run', message, 404)
    }
    open.idle.refresh()
    return open.run
  }

  /** Waits for its calls in flight. */
  close(id: string): Promise<RunReport> {
    return this.instance.reporter.finish(this.take(id))
  }

  private take(id: string): Run {
    const run = this.use(id)
    const open = this.runs.get(id)
    clearTimeout(open?.idle)
    clearTimeout(open?.life)
    this.runs.delete(id)
    return run
  }
}
