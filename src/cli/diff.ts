import type { Command } from 'commander'
import { readRun } from '../report/log/runs.ts'
import { describeCall, labelled, renderComparison } from '../report/misses/explanation-text.ts'
import { type Fork, type ForkSide, forkOf } from '../report/misses/fork.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson, type Style, styleFor, table } from '../report/text/terminal.ts'
import { count, counted, duration, money } from '../report/text/words.ts'
import { cacheChoice } from './why.ts'

const NAMES: [string, string] = ['A', 'B']

export function define(command: Command): void {
  command
    .argument('<a>', 'a run: an id, the start of one, or a JSON report')
    .argument('<b>', 'the run to compare it with')
    .option('--cache <place>', 'read the requests of hits from this cache')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        ['reprise diff 20270102-0915 20270102-0931', 'two runs that `reprise runs` lists'],
        ['reprise diff baseline.json variant.json', 'two --report files'],
      ),
    )
    .action(diff)
}

async function diff(a: string, b: string, flags: { cache?: string; json?: boolean }): Promise<void> {
  const fork = await forkOf(readRun(a), readRun(b), cacheChoice(flags.cache))
  if (flags.json) printJson(fork)
  else process.stdout.write(renderFork(fork, styleFor(process.stdout)))
}

function renderFork({ shared, sharedLater, sides, difference }: Fork, style: Style): string {
  const heading = table(
    sides.map(({ run, partial }, i) => [
      style.bold(NAMES[i] as string),
      oneLine(run.id),
      oneLine(run.name),
      counted(run.calls, 'call') + (partial ? ', of which the earliest are no longer logged' : ''),
    ]),
  )
  const parting = sides.flatMap((side, i) =>
    side.call ? [{ ...side, call: side.call, name: NAMES[i] as string }] : [],
  )
  if (parting.length === 0)
    return `${heading}\nThe runs do not part: both made the same ${counted(shared, 'request')}.\n`

  const how = parting.length === 1 ? `only ${parting[0]?.name} makes this call` : difference?.reason
  const start =
    shared === 0 ? 'The runs part at once' : `The runs share ${counted(shared, 'call')}, then part`
  const unknown =
    'A request is in neither its log nor the cache. Name the cache with --cache to see how they differ.'
  return [
    `${heading}\n${style.bold(`${start}${how ? `: ${how}` : ''}`)}\n`,
    ...parting.map(({ call, prompt, name }) =>
      labelled(`${name} call ${call.number}`, `${call.kind}, ${describeCall(call, prompt)}`, style),
    ),
    difference ? renderComparison(difference, NAMES, style) : '',
    how ? '' : labelled('', unknown, style),
    sharedLater > 0
      ? labelled('later', `Both runs make ${counted(sharedLater, 'more request')} alike.`, style)
      : '',
    '\n',
    table(
      [
        ['from there', 'calls', 'hits', 'tokens spent', 'spent', 'saved', 'time spent'].map(style.dim),
        ...sides.map((side, i) => [NAMES[i] as string, ...costCells(side)]),
      ],
      { right: [1, 2, 3, 4, 5, 6], indent: '  ' },
    ),
  ].join('')
}

function costCells({ after: { calls, hits, spent, saved } }: ForkSide): string[] {
  const tokens = spent.inputTokens + spent.outputTokens
  return [count(calls), count(hits), count(tokens), money(spent), money(saved), duration(spent.ms)]
}
