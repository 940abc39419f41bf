// `--report FILE`: Markdown for people, or JSON that can stand for the run on another machine.
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { messageOf } from '../errors.ts'
import { isMiss } from './log/calls.ts'
import { LOG_FORMAT } from './log/log-files.ts'
import { RequestWriter } from './log/logged-requests.ts'
import type { PortableLog, RunLog } from './log/runs.ts'
import { renderMarkdown } from './markdown.ts'
import type { ExplainOptions } from './misses/explain.ts'
import type { RunReport } from './report.ts'
import { jsonText } from './text/terminal.ts'

/** Gives what went wrong, if anything. */
export async function writeReport(
  path: string,
  report: RunReport,
  run: RunLog,
  options: ExplainOptions,
): Promise<string | undefined> {
  try {
    // Whoever reads the file may have neither the log nor the cache, so live misses are explained too.
    const explain =
      report.misses > report.refused + report.unread ? await import('./misses/explain.ts') : undefined
    const whole = {
      ...report,
      explanations: (await explain?.explainRun(run, options)) ?? report.explanations,
    }
    const text = /\.(?:md|markdown)$/i.test(path) ? renderMarkdown(whole) : jsonOf(whole, run)
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text, { mode: 0o600 })
    return undefined
  } catch (error) {
    return `The report could not be written to ${path}: ${messageOf(error)}. Give --report a writable file.`
  }
}

function jsonOf(report: RunReport, run: RunLog): string {
  const { id, name, mode, startedAt, updatedAt, state, exitStatus, caches, notes, totals } = run
  const summary = { id, name, mode, startedAt, updatedAt, state, exitStatus, caches, notes, totals }
  const writer = new RequestWriter()
  const requests = run.calls().flatMap((call) => {
    const request = call.key && isMiss(call) ? run.request(call.key) : undefined
    return request ? writer.linesOf(call.key as string, request) : []
  })
  const file: RunReport & PortableLog = {
    format: LOG_FORMAT,
    ...report,
    log: { summary, calls: run.calls(), requests },
  }
  return jsonText(file)
}
