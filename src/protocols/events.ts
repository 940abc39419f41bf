// Splits an answer into events without changing a character, so that joining them restores it.

export type Framing = 'sse' | 'lines' | 'whole'

export interface AnswerEvent {
  /** As sent, with its line ends. */
  text: string
  /** An SSE event's name. */
  name: string | undefined
  /** The data as text. Undefined for comments and blank lines. */
  payload: string | undefined
  /** The data as JSON. Undefined if it is not JSON. */
  data: unknown
}

export function framingOf(contentType: string): Framing {
  if (/^\s*text\/event-stream/i.test(contentType)) return 'sse'
  return /^\s*application\/(?:x-)?(?:ndjson|jsonl)/i.test(contentType) ? 'lines' : 'whole'
}

/** A CR at the very end may yet be followed by an LF, which then opens the next event as a blank line. */
const EVENT_END = { sse: /(?:\r\n|\n|\r(?!\n)){2}/g, lines: /\n/g }

/** The offset just past each event's end. */
export function eventEnds(text: string, framing: 'sse' | 'lines'): number[] {
  const pattern = EVENT_END[framing]
  const ends: number[] = []
  pattern.lastIndex = 0
  while (pattern.test(text)) ends.push(pattern.lastIndex)
  return ends
}

export function splitEvents(text: string, framing: Framing): string[] {
  if (framing === 'whole') return [text]
  const ends = eventEnds(text, framing)
  if ((ends.at(-1) ?? 0) < text.length) ends.push(text.length)
  return ends.map((end, i) => text.slice(ends[i - 1] ?? 0, end))
}

const SSE_FIELD = /(?<![^\r\n\ufeff])(data|event): ?([^\r\n]*)/g

export function parseEvent(text: string, framing: Framing): AnswerEvent {
  let name: string | undefined
  let payload: string | undefined
  if (framing === 'sse') {
    SSE_FIELD.lastIndex = 0
    for (let field = SSE_FIELD.exec(text); field; field = SSE_FIELD.exec(text)) {
      if (field[1] === 'event') name = field[2]
      else payload = payload === undefined ? field[2] : `${payload}\n${field[2]}`
    }
  } else {
    // Not `trim`, which also drops characters that no JSON parser takes for white space.
    payload = /\S/.test(text) ? text.replace(/^\ufeff/, '') : undefined
  }
  return payload
    ? { text, name, payload, data: jsonOf(payload) }
    : { text, name, payload: undefined, data: undefined }
}

/** The event with all but its JSON blanked, so that offsets still hold. */
export function jsonInPlace(text: string, framing: Framing): string {
  if (framing !== 'sse') return text
  return text.replace(/(?<![^\r\n])(?:\ufeff?data:|[^\r\n]+)/g, (rest) => ' '.repeat(rest.length))
}

function jsonOf(payload: string): unknown {
  // Every stream in OpenAI's format ends so, and a throw is slow.
  if (payload === '[DONE]') return undefined
  try {
    return JSON.parse(payload)
  } catch {
    return undefined
  }
}
