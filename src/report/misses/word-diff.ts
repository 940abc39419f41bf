import { diffArrays } from 'diff'
import type { Segment } from './explanation.ts'
import { DATE, RANDOM_ID } from './patterns.ts'

/** A date or an id is one word, so that it shows whole. */
const WORD = new RegExp(`${DATE.source}|${RANDOM_ID.source}|[\\p{L}\\p{N}_]+|\\s+|[^]`, 'gu')
const MARGIN = 200
const LONGEST_COMPARED = 400_000
const MOST_EDITS = 600

const CONTEXT = 32
const LONGEST_SHOWN = 120
/** No further change is shown once this much is. */
const LINE_LENGTH = 70

/** The lengths of the start and end that two texts share, less a margin in which a word could begin. */
export function sharedEnds(a: string, b: string): [start: number, end: number] {
  const shortest = Math.min(a.length, b.length)
  let start = 0
  while (start < shortest && a.charCodeAt(start) === b.charCodeAt(start)) start++
  let end = 0
  while (end < shortest - start && a.charCodeAt(a.length - 1 - end) === b.charCodeAt(b.length - 1 - end))
    end++
  return [Math.max(0, start - MARGIN), Math.max(0, end - MARGIN)]
}

/** `same` and `removed` join to `before`; `same` and `added` to `after`. */
export function wordDiff(before: string, after: string): Segment[] {
  const [start, end] = sharedEnds(before, after)
  const [a, b] = [before.slice(start, before.length - end), after.slice(start, after.length - end)]
  const runs = a.length + b.length > LONGEST_COMPARED ? replaced(a, b) : byLineThenWord(a, b)

  const segments: Segment[] = []
  let [same, removed, added] = [before.slice(0, start), '', '']
  const close = (): void => {
    const next: Segment[] = [
      { kind: 'same', text: same },
      { kind: 'removed', text: removed },
      { kind: 'added', text: added },
    ]
    segments.push(...next.filter(({ text }) => text))
    same = removed = added = ''
  }
  for (const [i, run] of runs.entries()) {
    const text = run.value.join('')
    // A lone space between two changed words reads better as part of one change.
    const isBridge = text === ' ' && Boolean(removed || added) && i < runs.length - 1
    if (run.removed || (isBridge && !run.added)) removed += text
    if (run.added || (isBridge && !run.removed)) added += text
    if (run.removed || run.added || isBridge) continue
    if (removed || added) close()
    same += text
  }
  if (removed || added) close()
  same += before.slice(before.length - end)
  close()
  return segments
}

interface Run {
  value: string[]
  removed: boolean
  added: boolean
}

function replaced(a: string, b: string): Run[] {
  return [
    { value: [a], removed: true, added: false },
    { value: [b], removed: false, added: true },
  ]
}

function diffBy(pattern: RegExp, a: string, b: string): Run[] {
  return (
    diffArrays(a.match(pattern) ?? [], b.match(pattern) ?? [], { maxEditLength: MOST_EDITS }) ??
    replaced(a, b)
  )
}

/** Lines go first, so that a new line shows whole and does not borrow words from its neighbours. */
function byLineThenWord(a: string, b: string): Run[] {
  const lines = diffBy(/[^\n]*\n|[^\n]+/g, a, b)
  return lines.flatMap((run, i) => {
    const next = lines[i + 1]
    if (run.removed && next?.added) return diffBy(WORD, run.value.join(''), next.value.join(''))
    return run.added && lines[i - 1]?.removed ? [] : run
  })
}

/** Keeps the first few changes, each with a little of the text around it. */
export function shorten(segments: Segment[]): Segment[] {
  const gap: Segment = { kind: 'gap', text: '' }
  const shown: Segment[] = []
  for (const [i, segment] of segments.entries()) {
    const { kind, text } = segment
    if (kind !== 'same') {
      shown.push(text.length > LONGEST_SHOWN ? { kind, text: `${head(text, LONGEST_SHOWN)}…` } : segment)
      continue
    }
    const isLast = i === segments.length - 1
    const stops = isLast || shown.reduce((sum, each) => sum + each.text.length, 0) > LINE_LENGTH
    const [first, last] = [i === 0 ? 0 : CONTEXT, stops ? 0 : CONTEXT]
    if (text.length <= first + last + CONTEXT / 2 && (isLast || !stops)) {
      shown.push(segment)
      continue
    }
    if (first) shown.push({ kind, text: head(text, first) })
    shown.push(gap)
    if (stops) break
    shown.push({ kind, text: text.slice(-last).replace(/^\S{1,12}(?=\s)|^[\udc00-\udfff]/, '') })
  }
  return shown
}

function head(text: string, length: number): string {
  return text.length <= length ? text : text.slice(0, length).replace(/(?<=\s)\S{1,12}$|[\ud800-\udbff]$/, '')
}

/** From 0 to 1: the share of words that two texts have in common, in any order. */
export function likeness(a: string, b: string): number {
  const [start, end] = sharedEnds(a, b)
  const wordsOf = (text: string): string[] =>
    text.slice(start, Math.min(text.length - end, start + 20_000)).match(/\p{Script=Han}|[\p{L}\p{N}]+/gu) ??
    []
  const unmatched = new Map<string, number>()
  let total = 0
  for (const [sign, text] of [
    [1, a],
    [-1, b],
  ] as const) {
    for (const word of wordsOf(text)) {
      unmatched.set(word, (unmatched.get(word) ?? 0) + sign)
      total += word.length
    }
  }
  let different = 0
  for (const [word, surplus] of unmatched) different += word.length * Math.abs(surplus)
  return 1 - different / Math.max(1, total + 2 * (start + end))
}
