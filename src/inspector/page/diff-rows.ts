import type { Segment } from '../../report/explanation.ts'

/** Lines that stand side by side. Its left cell leaves out what is `added`, and its right what is `removed`. */
export type Row = Segment[]

/** Cuts a word-level diff wherever both sides are at the start of a line. Unchanged lines share a row. */
export function rowsOf(segments: Segment[]): Row[] {
  const rows: Row[] = [[]]
  const add = (kind: Segment['kind'], text: string): void => void (text && rows.at(-1)?.push({ kind, text }))
  const isAtLineStart = (without: Segment['kind']): boolean =>
    rows
      .at(-1)
      ?.findLast(({ kind }) => kind !== without)
      ?.text.endsWith('\n') ?? true
  const cut = (): void => void (isAtLineStart('added') && isAtLineStart('removed') && rows.push([]))
  for (const [i, { kind, text }] of segments.entries()) {
    if (kind !== 'same') {
      add(kind, text)
      continue
    }
    const start =
      isAtLineStart('added') && isAtLineStart('removed') ? 0 : text.indexOf('\n') + 1 || text.length
    const end = i === segments.length - 1 ? text.length : Math.max(start, text.lastIndexOf('\n') + 1)
    for (const piece of [text.slice(0, start), text.slice(start, end)]) {
      add(kind, piece)
      cut()
    }
    add(kind, text.slice(end))
  }
  return rows.filter((row) => row.length > 0)
}
