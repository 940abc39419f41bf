// An attempt is a run. Those with one run id share a log, as the tests of one command do.
import { basename } from 'node:path'
import type { Engine } from '../engine/engine.ts'
import type { Run } from '../engine/run.ts'
import { reportOf } from '../report/report.ts'
import { type Reporter, type RunReport, renderReport } from '../report/reporter.ts'
import { summarize } from '../report/runs.ts'
import { styleFor } from '../report/terminal.ts'
import { openInstance } from '../setup/instance.ts'
import { outerRunOf } from '../setup/outer-run.ts'
import type { Settings } from '../setup/settings.ts'

export interface Attempt {
  engine: Engine
  run: Run
  /** Prints the attempt's report. */
  close(): Promise<void>
}

export async function openAttempt(settings: Settings): Promise<Attempt> {
  const { attempt, runId } = settings.values
  const instance = await openInstance(settings, outerRunOf(settings.env)?.command ?? (runId || undefined))
  const { engine, reporter } = instance
  reporter.log.summary.name = 'dsh'
  const run = engine.openRun({ name: attempt ? basename(attempt) : 'dsh' })
  return {
    engine,
    run,
    async close() {
      await engine.closeRun(run)
      // A `reprise run` around the host reports for it.
      if (reporter.counts(run).calls > 0 && !reporter.log.isInner) {
        const report = await withSummedWarning(await reporter.finish(run), reporter)
        process.stderr.write(renderReport(report, styleFor(process.stderr)))
      }
      await instance.close()
    },
  }
}

/** One new variant is expected to miss. Only the whole run's rate shows a cache that does not work. */
async function withSummedWarning(own: RunReport, { log }: Reporter): Promise<RunReport> {
  const others = log.others()
  if (others.length === 0) return own
  const { warning } = await reportOf(summarize(log.id, [log.summary, ...others]))
  const scope = `Run ${log.id}, ${others.length + 1} attempts so far`
  return { ...own, warning: warning && { ...warning, message: `${scope}: ${warning.message}` } }
}
