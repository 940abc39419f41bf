import type { Segment } from '../../report/misses/explanation.ts'

/** Lines that stand side by side. Its left cell leaves out what is `added`, and its right what is `removed`. */
export type Row = Segment[]

/** Cuts a word-level diff wherever both sides are at the start of a line. Unchanged lines share a row. */
export function rowsOf(segments: Segment[]): Row[] {
  const rows: Row[] = []
  let row: Row = []
  const isWhole = (): boolean =>
    ['added', 'removed'].every(
      (other) => row.findLast(({ kind }) => kind !== other)?.text.endsWith('\n') ?? true,
    )
  for (const [i, { kind, text }] of segments.entries()) {
    if (kind !== 'same') {
      row.push({ kind, text })
      continue
    }
    const start = isWhole() ? 0 : text.indexOf('\n') + 1 || text.length
    const end = i === segments.length - 1 ? text.length : Math.max(start, text.lastIndexOf('\n') + 1)
    // The rest of the changed line, then whole lines, then the start of the next changed line.
    for (const piece of [text.slice(0, start), text.slice(start, end), text.slice(end)]) {
      if (row.length > 0 && isWhole()) {
        rows.push(row)
        row = []
      }
      if (piece) row.push({ kind, text: piece })
    }
  }
  return row.length > 0 ? [...rows, row] : rows
}
