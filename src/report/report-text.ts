// The report in words, and as text for a terminal.
import { accountedFor, renderExplanations } from './misses/explanation-text.ts'
import type { RunReport } from './report.ts'
import { oneLine, printable } from './text/printable.ts'
import { PLAIN, type Style, table } from './text/terminal.ts'
import { count, counted, duration, money, percent } from './text/words.ts'

const MOST_EXPLAINED = 5

export function headline(report: RunReport): string {
  const { calls, hits, servedRate } = report
  const others: [number, string][] = [
    [report.stored, 'recorded'],
    [report.refused, 'refused by strict mode'],
    [report.stopped, 'stopped by --max-cost'],
    [report.lost, 'NOT STORED'],
    [report.bypassed, 'passed through'],
    [report.rejected, 'rejected'],
  ]
  // Where some calls were never looked up, a percentage would not match the two numbers before it.
  const rate = servedRate === hits / calls ? ` (${percent(servedRate)})` : ''
  return [
    `${count(hits)} of ${counted(calls, 'call')} served from the cache${rate}`,
    ...others.filter(([amount]) => amount > 0).map(([amount, what]) => `${count(amount)} ${what}`),
  ].join(', ')
}

/** Side, calls, tokens in, tokens out, money, time. Empty if nothing was served or paid for. */
export function amountRows({ saved, spent }: RunReport): string[][] {
  if (saved.calls + spent.calls === 0) return []
  return Object.entries({ saved, spent }).map(([name, side]) => [
    name,
    count(side.calls),
    count(side.inputTokens),
    count(side.outputTokens),
    money(side),
    duration(side.ms),
  ])
}

export const AMOUNT_HEADINGS = ['', 'calls', 'tokens in', 'tokens out', 'cost', 'time']

/** Sentences that hold recorded text as it is. */
export function remarks(report: RunReport): string[] {
  const { foreign, unknownModels, uncounted, stopped, fileError } = report
  const models =
    unknownModels.slice(0, 5).map(oneLine).join(', ') + (unknownModels.length > 5 ? ' and others' : '')
  return [
    foreign > 0 &&
      `${counted(foreign, 'hit')} came from entries that MAS wrote, which match on less than the whole request.`,
    unknownModels.length > 0 && `No price is known for ${models}.`,
    uncounted > 0 && `${counted(uncounted, 'answer')} reported no token counts.`,
    stopped > 0 && 'Raise --max-cost and run again: what was recorded is replayed for nothing.',
    ...report.notes,
    ...report.advice,
    ...report.unreplayable.map(({ calls, message, example, detail }) => {
      const first = `${calls > 1 ? 'first: ' : ''}${example}${detail ? `; ${detail}` : ''}`
      return `${counted(calls, 'call')} will not replay: ${message} (${first}).`
    }),
    fileError,
  ].filter((remark) => typeof remark === 'string')
}

/** The command that explains the misses which the report itself does not. */
function nextStep({ logId, warning, refused, explanations }: RunReport): string | undefined {
  const shown = explanations.slice(0, MOST_EXPLAINED)
  const hasMore = accountedFor(shown) < refused || shown.some((each) => each.partial || each.moreChanges > 0)
  return logId && (hasMore || (warning?.kind === 'low-rate' && refused === 0))
    ? `reprise why ${logId}`
    : undefined
}

/** Give `styleFor(process.stderr)` for colour on a terminal. */
export function renderReport(report: RunReport, style: Style = PLAIN): string {
  const { warning } = report
  let text = ''
  if (warning) {
    const message = printable(warning.message)
    text += `reprise: ${warning.kind === 'empty-cache' ? message : style.yellow(`Warning: ${message}`)}\n`
  }
  if (report.calls > 0) text += `reprise: ${style.bold(headline(report))}\n`
  const rows = amountRows(report)
  if (rows.length > 0)
    text += table([AMOUNT_HEADINGS.map(style.dim), ...rows], { right: [1, 2, 3, 4, 5], indent: '  ' })
  for (const remark of remarks(report)) text += `  ${printable(remark).replaceAll('\n', '\n  ')}\n`
  if (report.explanations.length > 0)
    text += `\n${renderExplanations(report.explanations.slice(0, MOST_EXPLAINED), style)}`
  const next = nextStep(report)
  return next
    ? `${text}${report.explanations.length > 0 ? '\n' : ''}  To see why each call missed: ${style.cyan(next)}\n`
    : text
}
