// An attempt is a run. Those with one run id share a log, as the tests of one command do.
import { basename } from 'node:path'
import type { DoorRequest } from '../engine/call.ts'
import { callTool, type ToolCall, toolRequest } from '../fetch/tool.ts'
import type { Tokenizer } from '../key/tokens.ts'
import { summarize } from '../report/log/runs.ts'
import { reportOf } from '../report/report.ts'
import { type Reporter, type RunReport, renderReport } from '../report/reporter.ts'
import { styleFor } from '../report/text/terminal.ts'
import { openInstance } from '../setup/instance.ts'
import { followOuterMode } from '../setup/mode-switch.ts'
import { outerRunOf, ownCalls } from '../setup/outer-run.ts'
import type { Settings } from '../setup/settings.ts'
import type { Answer } from '../upstream/exchange.ts'

export interface Attempt {
  tokenizer: Tokenizer
  handle(request: DoorRequest): Promise<Answer>
  callTool(call: ToolCall): Promise<unknown>
  /** Prints the attempt's report. */
  close(): Promise<void>
}

export async function openAttempt(settings: Settings): Promise<Attempt> {
  const { attempt, runId } = settings.values
  const outer = outerRunOf(settings.env)
  const instance = await openInstance(settings, outer?.command ?? (runId || undefined))
  const { engine, reporter } = instance
  reporter.log.summary.name = 'dsh'
  const run = engine.openRun({ name: attempt ? basename(attempt) : 'dsh' })
  const followMode = followOuterMode(settings.env, run, settings.mode)
  // Tells the preload of an outer run to leave the adapter's HTTP call alone, which would be cached twice.
  const asOwn = <Result>(call: () => Result): Result => {
    followMode()
    const calls = outer && ownCalls()
    return calls ? calls.run(true, call) : call()
  }
  return {
    tokenizer: run.tokenizer(),
    handle: (request) => asOwn(() => engine.handle({ ...request, run })),
    callTool: (call) => asOwn(() => callTool(engine, run, call, toolRequest(call))),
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
