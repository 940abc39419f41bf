import type { VNode } from 'preact'
import type { LoggedCall } from '../../../report/log/calls.ts'
import { count } from '../../../report/text/words.ts'
import type { Cell } from '../../timeline.ts'
import { callPath } from '../address.ts'

type Kind = LoggedCall['kind']

const KINDS: Kind[] = ['hit', 'bypass', 'miss', 'rejected', 'refused']

/** A band of outcomes in order of arrival. With `tokens`, a bar above each shows its size. */
export function Timeline({ run, cells, tokens }: { run: string; cells: Cell[]; tokens?: boolean }): VNode {
  const average = (cell: Cell): number => cell.tokens / (cell.last - cell.first + 1)
  const most = Math.max(1, ...cells.map(average))
  return (
    <div class="timeline">
      {cells.map((cell) => (
        // The table of calls has the same links, so the keyboard skips these.
        <a href={callPath(run, cell.notable)} title={describe(cell)} tabindex={-1} class={cell.notable.kind}>
          {tokens && (
            <span class="size">
              <i style={{ height: `${(100 * average(cell)) / most}%` }} />
            </span>
          )}
          <span class="band">
            {kindsIn(cell).map(([kind, calls]) => (
              <i class={kind} style={{ flexGrow: calls }} />
            ))}
          </span>
        </a>
      ))}
    </div>
  )
}

export function Legend({ cells }: { cells: Cell[] }): VNode {
  const kinds: Cell['kinds'] = Object.assign({}, ...cells.map((cell) => cell.kinds))
  return (
    <p class="legend">
      {kindsIn({ kinds }).map(([kind]) => (
        <span class={kind}>{kind}</span>
      ))}
    </p>
  )
}

function kindsIn({ kinds }: Pick<Cell, 'kinds'>): [Kind, number][] {
  return KINDS.flatMap((kind) => (kinds[kind] ? [[kind, kinds[kind]]] : []))
}

function describe(cell: Cell): string {
  const { first, last, notable, tokens } = cell
  const size = tokens > 0 ? `, ${count(tokens)} tokens` : ''
  if (first === last) return `Call ${first}: ${notable.kind}${size}`
  const kinds = kindsIn(cell).map(([kind, calls]) => `${kind} × ${count(calls)}`)
  return `Calls ${first}–${last}: ${kinds.join(', ')}${size}`
}
