// Most events of a stream differ only in a few characters. Writing what they share once makes an entry
// several times smaller, quicker to read on a hit, and lets a reviewer read the text straight through.
import { anObject, aText, listOf } from '../fits.ts'
import { startsPair } from '../key/digest.ts'

/** Events that are each `before + middle + after`. */
interface Run extends Ends {
  middles: string[]
}

/** Events that are each the frame, with a cell of one column in each gap. A column is its cells, joined. */
export interface Table {
  frame: string[]
  separator: string
  columns: string[]
}

/** A string is one event. */
export type PackedEvents = string | Run | Table

interface Ends {
  before: string
  after: string
}

const SHORTEST_RUN = 4
/** So that a long stream is many lines. */
const LONGEST_RUN = 2048
const LEAST_SHARED = 24
/** Two neighbours may share this much more than the rest by chance. */
const CHANCE_LIKENESS = 6
/** What all middles have in common is looked for by pieces of this length, among their first characters. */
const [CLUE_LENGTH, SEARCHED_LENGTH] = [10, 512]
const MOST_COLUMNS = 8
/** JSON escapes a tab, so hardly any event holds one. */
const SEPARATORS = ['|', '\t']

export function pack(events: readonly string[]): PackedEvents[] {
  const packed: PackedEvents[] = []
  for (let start = 0; start < events.length; ) {
    const { end, before, after } = runFrom(events, start)
    if (end - start < SHORTEST_RUN) {
      packed.push(events[start++] as string)
      continue
    }
    const middles = events.slice(start, end).map((event) => between(event, before, after))
    packed.push(tableOf({ before, after, middles }))
    start = end
  }
  return packed
}

const texts = listOf(aText)
const aRun = anObject({ before: aText, after: aText, middles: texts })
const aTable = anObject({
  frame: texts,
  separator: (text) => SEPARATORS.includes(text as string),
  columns: texts,
})

export function isPacked(value: unknown): value is PackedEvents {
  if (typeof value === 'string') return true
  if (!Object.hasOwn(value ?? {}, 'columns')) return aRun(value)
  const { frame, columns } = value as Table
  return aTable(value) && columns.length > 0 && frame.length === columns.length + 1
}

/** Takes in events until one would cost those before it more than starting a new run does. */
function runFrom(events: readonly string[], start: number): Ends & { end: number } {
  const [first = '', second = '', third = ''] = events.slice(start, start + 3)
  let ends = endsOf(first, second)
  // A stream's opening event is often only somewhat like the rest.
  const isOdd = lengthOf(endsOf(second, third)) - lengthOf(ends) > CHANCE_LIKENESS
  if (isOdd || lengthOf(ends) < LEAST_SHARED) return { ...ends, end: start + 1 }
  let end = start + 2
  for (const last = Math.min(events.length, start + LONGEST_RUN); end < last; end++) {
    const event = events[end] as string
    const { before, after } = ends
    const length = lengthOf(ends)
    if (event.length >= length && event.slice(0, before.length) === before && event.endsWith(after)) continue
    const head = sharedStart(before, event)
    const smaller = { before: head, after: sharedEnd(after, event.slice(head.length)) }
    const lost = length - lengthOf(smaller)
    if (lengthOf(smaller) < LEAST_SHARED || lost * (end - start) > length) break
    ends = smaller
  }
  return { ...ends, end }
}

/** Beside their text, events may differ in a counter, a time or some padding. Each gets a column. */
function tableOf(run: Run): Run | Table {
  const frame = [run.before, run.after]
  const columns = [run.middles]
  for (let i = 0; i < columns.length && columns.length < MOST_COLUMNS; ) {
    const split = splitColumn(columns[i] as string[])
    if (split) {
      columns.splice(i, 1, split.left, split.right)
      frame.splice(i + 1, 0, split.shared)
    } else i++
  }
  const separator = SEPARATORS.find((each) => !run.middles.some((middle) => middle.includes(each)))
  return separator ? { frame, separator, columns: columns.map((cells) => cells.join(separator)) } : run
}

/** Cuts each cell around a stretch that all of them hold. */
function splitColumn(cells: string[]): { left: string[]; shared: string; right: string[] } | undefined {
  const sample = (cells[0] as string).slice(0, SEARCHED_LENGTH)
  for (let at = 0; at + CLUE_LENGTH <= sample.length; at += CLUE_LENGTH / 2) {
    const clue = sample.slice(at, at + CLUE_LENGTH)
    if (/[\ud800-\udfff]/.test(clue) || !cells.every((cell) => cell.includes(clue))) continue
    const heads = cells.map((cell) => cell.slice(0, cell.indexOf(clue)))
    const tails = cells.map((cell) => cell.slice(cell.indexOf(clue)))
    const lead = heads.reduce((shared, head) => (head.endsWith(shared) ? shared : sharedEnd(shared, head)))
    const rest = tails.reduce((shared, tail) =>
      tail.startsWith(shared) ? shared : sharedStart(shared, tail),
    )
    return {
      left: heads.map((head) => between(head, '', lead)),
      shared: lead + rest,
      right: tails.map((tail) => between(tail, rest, '')),
    }
  }
  return undefined
}

function between(text: string, before: string, after: string): string {
  return text.slice(before.length, text.length - after.length)
}

function endsOf(a: string, b: string): Ends {
  const before = sharedStart(a, b)
  return { before, after: sharedEnd(a.slice(before.length), b.slice(before.length)) }
}

function lengthOf({ before, after }: Ends): number {
  return before.length + after.length
}

// Neither cuts a surrogate pair in two.
function sharedStart(a: string, b: string): string {
  let length = 0
  while (length < a.length && a.charCodeAt(length) === b.charCodeAt(length)) length++
  // A counter's first digits would soon change, and end the run.
  while (length < a.length && /\d/.test(a.charAt(length - 1))) length--
  return a.slice(0, startsPair(a, length - 1) ? length - 1 : length)
}

function sharedEnd(a: string, b: string): string {
  let start = a.length
  while (start > 0 && a.charCodeAt(start - 1) === b.charCodeAt(b.length - a.length + start - 1)) start--
  return a.slice((a.charCodeAt(start) & 0xfc00) === 0xdc00 ? start + 1 : start)
}
