import type { LoggedCall } from '../report/log/calls.ts'

/** One call, or a stretch of them in a long run. */
export interface Cell {
  first: number
  last: number
  kinds: Partial<Record<LoggedCall['kind'], number>>
  tokens: number
  /** Where a click leads: the first call that was no hit, if there is one. */
  notable: LoggedCall
}

/** `width` is the number of calls in a cell. */
export function timelineOf(calls: LoggedCall[], width: number): Cell[] {
  const cells: Cell[] = []
  for (const [i, call] of calls.entries()) {
    const { number, kind, usage } = call
    if (i % width === 0) cells.push({ first: number, last: number, kinds: {}, tokens: 0, notable: call })
    const cell = cells.at(-1) as Cell
    cell.last = number
    cell.kinds[kind] = (cell.kinds[kind] ?? 0) + 1
    cell.tokens += usage ? usage.input + usage.output : 0
    if (cell.notable.kind === 'hit' && kind !== 'hit') cell.notable = call
  }
  return cells
}
