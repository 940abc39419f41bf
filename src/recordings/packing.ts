// Most events of a stream differ only in a few characters. Writing what they share once makes an entry
// several times smaller, quicker to read on a hit, and lets a reviewer read the text straight down.
import { startsPair } from '../key/digest.ts'

/** One event, or a run of events that are each `before + middle + after`. */
export type PackedEvents = string | { before: string; after: string; middles: string[] }

const EVENTS_AT_ONCE = 2048
const SHORTEST_RUN = 4
const LEAST_SHARED = 24
/** Two neighbours may share this much more than the rest by chance. */
const CHANCE_LIKENESS = 6

export function pack(events: readonly string[]): PackedEvents[] {
  const packed: PackedEvents[] = []
  for (let start = 0; start < events.length; ) {
    const { end, before, after } = runFrom(events, start)
    if (end - start < SHORTEST_RUN) {
      packed.push(events[start++] as string)
      continue
    }
    const middles = events
      .slice(start, end)
      .map((event) => event.slice(before.length, event.length - after.length))
    packed.push({ before, after, middles })
    start = end
  }
  return packed
}

/** Straight to bytes, so that what a run shares is encoded once. */
export function unpack(packed: readonly PackedEvents[]): Buffer {
  const bytes = Buffer.allocUnsafe(packed.reduce((sum: number, each) => sum + mostBytes(each), 0))
  let at = 0
  for (const each of packed) {
    if (typeof each === 'string') at += bytes.write(each, at)
    else if (each.middles.length > 0) at = writeRun(bytes, at, each)
  }
  return bytes.subarray(0, at)
}

/** For a long stream, which a client can then start to read at once. Undefined for a short one. */
export function unpackGradually(packed: readonly PackedEvents[]): AsyncIterable<Buffer> | undefined {
  if (packed.reduce((sum: number, each) => sum + countOf(each), 0) <= 2 * EVENTS_AT_ONCE) return undefined
  return portionsOf(packed)
}

async function* portionsOf(packed: readonly PackedEvents[]): AsyncIterable<Buffer> {
  let portion: PackedEvents[] = []
  let count = 0
  for (const whole of packed) {
    for (let start = 0; start < countOf(whole); start += EVENTS_AT_ONCE) {
      const part =
        typeof whole === 'string'
          ? whole
          : { ...whole, middles: whole.middles.slice(start, start + EVENTS_AT_ONCE) }
      portion.push(part)
      if ((count += countOf(part)) < EVENTS_AT_ONCE) continue
      yield unpack(portion)
      ;[portion, count] = [[], 0]
    }
  }
  if (count > 0) yield unpack(portion)
}

function countOf(each: PackedEvents): number {
  return typeof each === 'string' ? 1 : each.middles.length
}

function mostBytes(each: PackedEvents): number {
  if (typeof each === 'string') return each.length * 3
  const frame = Buffer.byteLength(each.before) + Buffer.byteLength(each.after)
  return each.middles.reduce((sum, middle) => sum + frame + middle.length * 3, 0)
}

function writeRun(
  bytes: Buffer,
  start: number,
  { before, after, middles }: Frame & { middles: string[] },
): number {
  const joint = Buffer.from(after + before)
  let at = start + bytes.write(before, start)
  for (let i = 0; i < middles.length; i++) {
    if (i > 0) {
      bytes.set(joint, at)
      at += joint.length
    }
    at = writeShort(bytes, at, middles[i] as string)
  }
  return at + bytes.write(after, at)
}

/** For a few ASCII characters, a call into Node costs more than copying them. */
function writeShort(bytes: Buffer, start: number, text: string): number {
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i)
    if (code > 0x7f || i > 64) return start + bytes.write(text, start)
    bytes[start + i] = code
  }
  return start + text.length
}

export function isPacked(value: unknown): value is PackedEvents {
  if (typeof value === 'string') return true
  const { before, after, middles } = (value ?? {}) as Record<string, unknown>
  if (typeof before !== 'string' || typeof after !== 'string' || !Array.isArray(middles)) return false
  return middles.every((middle) => typeof middle === 'string')
}

interface Frame {
  before: string
  after: string
}

/** Takes in events until one would cost those before it more than starting a new run does. */
function runFrom(events: readonly string[], start: number): Frame & { end: number } {
  const [first = '', second = '', third = ''] = events.slice(start, start + 3)
  let frame = frameOf(first, second)
  // A stream's opening event is often only somewhat like the rest.
  const isOdd = lengthOf(frameOf(second, third)) - lengthOf(frame) > CHANCE_LIKENESS
  if (isOdd || lengthOf(frame) < LEAST_SHARED) return { ...frame, end: start + 1 }
  let end = start + 2
  for (; end < events.length; end++) {
    const event = events[end] as string
    const { before, after } = frame
    const length = lengthOf(frame)
    if (event.length >= length && event.slice(0, before.length) === before && event.endsWith(after)) continue
    const head = sharedStart(before, event)
    const smaller = { before: head, after: sharedEnd(after, event.slice(head.length)) }
    const lost = length - lengthOf(smaller)
    if (lengthOf(smaller) < LEAST_SHARED || lost * (end - start) > length) break
    frame = smaller
  }
  return { ...frame, end }
}

function frameOf(a: string, b: string): Frame {
  const before = sharedStart(a, b)
  return { before, after: sharedEnd(a.slice(before.length), b.slice(before.length)) }
}

function lengthOf({ before, after }: Frame): number {
  return before.length + after.length
}

// Neither cuts a surrogate pair in two.
function sharedStart(a: string, b: string): string {
  let length = 0
  while (length < a.length && a.charCodeAt(length) === b.charCodeAt(length)) length++
  return a.slice(0, startsPair(a, length - 1) ? length - 1 : length)
}

function sharedEnd(a: string, b: string): string {
  let start = a.length
  while (start > 0 && a.charCodeAt(start - 1) === b.charCodeAt(b.length - a.length + start - 1)) start--
  return a.slice((a.charCodeAt(start) & 0xfc00) === 0xdc00 ? start + 1 : start)
}
