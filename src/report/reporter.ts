import type { Engine } from '../engine/engine.ts'
import type { CallReport, Observer } from '../engine/outcome.ts'
import type { Run } from '../engine/run.ts'

export interface RunReport {
  id: string
  calls: number
  hits: number
  misses: number
  /** Calls that strict mode refused. */
  refused: number
  /** Answers that the store failed to keep. */
  lost: number
}

/** Counts each call towards its run and the runs around it. */
export class Reporter implements Observer {
  private readonly engine: Engine
  private readonly reports = new WeakMap<Run, RunReport>()

  constructor(engine: Engine) {
    this.engine = engine
    engine.observe(this)
  }

  call({ run, outcome }: CallReport): void {
    for (let each: Run | undefined = run; each; each = each.parent) {
      const report = this.reportOf(each)
      report.calls++
      if (outcome.kind === 'hit') report.hits++
      if (outcome.kind === 'miss' || outcome.kind === 'refused') report.misses++
      if (outcome.kind === 'refused') report.refused++
      if (outcome.kind === 'miss' && outcome.live.notStored?.why === 'store-failed') report.lost++
    }
  }

  /** Closes the run. */
  async finish(run: Run): Promise<RunReport> {
    await this.engine.closeRun(run)
    return this.reportOf(run)
  }

  async close(): Promise<void> {}

  private reportOf(run: Run): RunReport {
    const report = this.reports.get(run) ?? { id: run.id, calls: 0, hits: 0, misses: 0, refused: 0, lost: 0 }
    this.reports.set(run, report)
    return report
  }
}

export function renderReport({ calls, hits, refused }: RunReport): string {
  return `reprise: ${hits} of ${calls} calls served from the cache, ${refused} refused\n`
}

/** For a command that itself succeeded. */
export function exitStatusOf({ refused, lost }: RunReport): number {
  return refused > 0 ? 3 : lost > 0 ? 4 : 0
}
