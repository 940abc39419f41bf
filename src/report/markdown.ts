// The report as Markdown, fit for a CI job's summary. Recorded text stands only in code, where nothing is markup.
import type { Change, Explanation } from './misses/explanation.ts'
import { consequencesOf, factsOf, placeOf, sideOf, titleOf } from './misses/explanation-text.ts'
import type { RunReport } from './report.ts'
import { AMOUNT_HEADINGS, amountRows, headline, remarks } from './report-text.ts'
import { oneLine } from './text/printable.ts'
import { PLAIN } from './text/terminal.ts'
import { counted } from './text/words.ts'

/** GitHub takes a job summary of up to 1 MiB. */
const MOST_EXPLAINED = 25

export function renderMarkdown(report: RunReport): string {
  const { warning, explanations } = report
  const rows = amountRows(report)
  const alignment = AMOUNT_HEADINGS.map((_, i) => (i === 0 ? '---' : '---:'))
  const more = explanations.length - MOST_EXPLAINED
  const blocks = [
    `## reprise: ${code(report.name)}`,
    warning && `> ${warning.kind === 'empty-cache' ? '' : '**Warning:** '}${prose(warning.message)}`,
    report.calls > 0 && `**${headline(report)}**`,
    rows.length > 0 &&
      [AMOUNT_HEADINGS, alignment, ...rows.map((row) => row.map(prose))]
        .map((row) => `| ${row.join(' | ')} |`)
        .join('\n'),
    remarks(report)
      .map((remark) => `- ${prose(remark)}`)
      .join('\n'),
    ...explanations.slice(0, MOST_EXPLAINED).flatMap(blocksOf),
    more > 0 && `${counted(more, 'more miss is', 'more misses are')} left out. A JSON report has them all.`,
  ]
  return `${blocks.filter(Boolean).join('\n\n')}\n`
}

function blocksOf(explanation: Explanation): string[] {
  const { call, reason, changes, moreChanges } = explanation
  return [
    `### ${titleOf(call)}: ${prose(reason)}`,
    factsOf(explanation)
      .map(([label, text]) => `- **${label}** ${code(text)}`)
      .join('\n'),
    ...changes.map(diffOf),
    moreChanges > 0 ? `And ${counted(moreChanges, 'more difference')}.` : '',
    consequencesOf(explanation)
      .map(([label, text]) => `- **${label}** ${prose(text)}`)
      .join('\n'),
  ]
}

/** Each line starts with a mark of ours, so none can close the fence. */
function diffOf(change: Change): string {
  const side = (mark: string, kind: 'removed' | 'added'): string =>
    `${mark} ${sideOf(change, kind, PLAIN) ?? '(absent)'}`
  return [
    '```diff',
    `@@ ${oneLine(placeOf(change))} @@`,
    side('-', 'removed'),
    side('+', 'added'),
    '```',
  ].join('\n')
}

function code(text: string): string {
  const longest = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length))
  const fence = '`'.repeat(longest + 1)
  return `${fence} ${oneLine(text)} ${fence}`
}

/** For our own sentences, which can quote a model's name or an address. */
function prose(text: string): string {
  return oneLine(text).replace(/[\\`*_[\]<>&|~$@#!]|:(?=\/\/)|(?<=www)\./gi, '\\$&')
}
