import type { Command } from 'commander'
import { listRuns, type RunSummary, readRun } from '../report/log/runs.ts'
import { exitStatusOf, type RunReport, reportOf } from '../report/report.ts'
import { renderReport } from '../report/report-text.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson, type Style, styleFor, table } from '../report/text/terminal.ts'
import { ago, count, excerpt, money, percent } from '../report/text/words.ts'
import { wrongValue } from '../setup/quantities.ts'

type Listed = RunReport & Pick<RunSummary, 'state' | 'updatedAt'>

export function define(command: Command): void {
  command
    .argument('[run]', "show this run's report: an id, the start of one, or a JSON report")
    .option('--limit <count>', 'how many to list', '20')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        ['reprise runs', 'the latest runs on this machine, the newest first'],
        ['reprise runs 20270102-0915', "one run's report"],
        ['reprise runs --limit 1 --json', "the latest run's figures, for a script"],
      ),
    )
    .action(runs)
}

async function runs(
  reference: string | undefined,
  { limit, json }: { limit: string; json?: boolean },
): Promise<void> {
  if (!/^[1-9]\d*$/.test(limit)) throw wrongValue('--limit', 'a whole number above 0', limit)
  const style = styleFor(process.stdout)
  if (reference !== undefined) {
    const run = readRun(reference)
    const report = { ...(await listed(run)), ...(run.file && { logId: reference }) }
    return json ? printJson(report) : void process.stdout.write(renderReport(report, style))
  }
  const reports = await Promise.all(listRuns({ limit: Number(limit) }).map(listed))
  if (json) return printJson(reports)
  const headings = ['id', 'when', 'mode', 'calls', 'served', 'spent', 'saved', 'result', 'command']
  process.stdout.write(
    reports.length === 0
      ? 'No run is logged yet. Start one with `reprise run -- COMMAND`.\n'
      : table([headings.map(style.dim), ...reports.map((report) => rowOf(report, style))], {
          right: [3, 4, 5, 6],
        }),
  )
}

async function listed(run: RunSummary): Promise<Listed> {
  return { ...(await reportOf(run)), state: run.state, updatedAt: run.updatedAt }
}

function rowOf(report: Listed, style: Style): string[] {
  const { id, updatedAt, mode, calls, servedRate, spent, saved, name } = report
  const served = servedRate === null ? '-' : percent(servedRate)
  const result = resultOf(report, style)
  return [
    id,
    ago(updatedAt),
    oneLine(mode),
    count(calls),
    served,
    money(spent),
    money(saved),
    result,
    oneLine(excerpt(name, 40)),
  ]
}

function resultOf(report: Listed, style: Style): string {
  if (report.state === 'running') return style.cyan('running')
  if (report.state === 'cut-short') return style.yellow('cut short')
  if (report.refused > 0) return style.red(`${count(report.refused)} refused`)
  const status = report.exitStatus || exitStatusOf(report)
  return status ? style.red(`exit ${status}`) : style.green('ok')
}
