// Most events of a stream differ only in a few characters. Writing what they share once makes an entry
// several times smaller, quicker to read on a hit, and lets a reviewer read the text straight down.

/** One event, or a run of events that are each `before + middle + after`. */
export type PackedEvents = string | { before: string; after: string; middles: string[] }

const SHORTEST_RUN = 4
const LEAST_SHARED = 24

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

export function unpack(packed: readonly PackedEvents[]): string {
  let text = ''
  for (const each of packed) {
    if (typeof each === 'string') text += each
    else if (each.middles.length > 0)
      text += each.before + each.middles.join(each.after + each.before) + each.after
  }
  return text
}

export function isPacked(value: unknown): value is PackedEvents {
  if (typeof value === 'string') return true
  const { before, after, middles } = (value ?? {}) as Record<string, unknown>
  if (typeof before !== 'string' || typeof after !== 'string' || !Array.isArray(middles)) return false
  return middles.every((middle) => typeof middle === 'string')
}

/** Takes in events for as long as they leave most of what the run shares. */
function runFrom(events: readonly string[], start: number): { end: number; before: string; after: string } {
  let before = events[start] as string
  let after = before
  let end = start + 1
  for (; end < events.length; end++) {
    const event = events[end] as string
    const shared = before.length + after.length
    const isSecond = end === start + 1
    const fits = event.length >= shared && event.slice(0, before.length) === before
    if (!isSecond && fits && event.endsWith(after)) continue
    const head = sharedStart(before, event)
    const tail = sharedEnd(isSecond ? after.slice(head.length) : after, event.slice(head.length))
    if (head.length + tail.length < Math.max(LEAST_SHARED, isSecond ? 0 : shared * 0.75)) break
    before = head
    after = tail
  }
  return { end, before, after }
}

// Neither cuts a surrogate pair in two.
function sharedStart(a: string, b: string): string {
  let length = 0
  while (length < a.length && a.charCodeAt(length) === b.charCodeAt(length)) length++
  return a.slice(0, (a.charCodeAt(length - 1) & 0xfc00) === 0xd800 ? length - 1 : length)
}

function sharedEnd(a: string, b: string): string {
  let start = a.length
  while (start > 0 && a.charCodeAt(start - 1) === b.charCodeAt(b.length - a.length + start - 1)) start--
  return a.slice((a.charCodeAt(start) & 0xfc00) === 0xdc00 ? start + 1 : start)
}
