// Finds where an answer names a value, also when a stream splits it across events.
import type { Form } from '../key/spellings.ts'
import { type Finder, type Found, isDistinctiveId, type Sought } from '../key/tokens.ts'
import { visitLiterals } from './edits.ts'
import { type AnswerEvent, jsonInPlace } from './events.ts'
import type { ParsedAnswer, PieceSink, Protocol } from './protocol.ts'

export interface Place {
  /** An attempt value's name, or `id`. */
  name: Sought['name']
  /** For `id`, which one. */
  id?: string
  form: Form
  /** Which of the value's paths stands here: 0 as given, 1 real. */
  path: number
  /** How many layers of JSON escaping lie over it. */
  depth: number
  /** The backslashes before each slash, as in `\/`, under the outermost layer. */
  slash?: string
  /** Pairs of start and end offsets in the answer's text. A replacement goes whole into the first. */
  spans: number[]
}

/** One string of the answer, from one literal or joined from several. */
interface Strand {
  text: string
  isJson: boolean
  /** Under a member called `id` or the like. */
  isLabel: boolean
  literals: { offset: number; raw: string; length: number }[]
}

export function findPlaces(protocol: Protocol, answer: ParsedAnswer, finder: Finder): Place[] {
  const places: Place[] = []
  for (const strand of strandsOf(protocol, answer, finder)) {
    const cursor = new RawCursor(strand)
    for (const found of finder.findIn(strand.text)) {
      const { name, text, form, path } = found.sought
      const isWhole = strand.isLabel && strand.text === text
      if (name === 'id' && !isDistinctiveId(text) && !isWhole) continue
      const id = name === 'id' ? text : undefined
      places.push({ name, id, form, path, ...escapingOf(strand, found), spans: cursor.spans(found) })
    }
  }
  return places
}

function strandsOf(protocol: Protocol, { events, framing }: ParsedAnswer, finder: Finder): Strand[] {
  const strands: Strand[] = []
  const channels = new Map<string, Strand>()
  const open = (isJson: boolean, isLabel: boolean): Strand => {
    strands.push({ text: '', isJson, isLabel, literals: [] })
    return strands.at(-1) as Strand
  }
  const suspects = suspectChannels(protocol, events, finder)
  let eventOffset = 0
  for (const { text: event, data } of events) {
    const offset = eventOffset
    eventOffset += event.length
    if (data === undefined) continue
    const joined = new Map<string, Strand>()
    protocol.pieces?.(data, (channel, kind, text, path, ends) => {
      if (!path || typeof text !== 'string') return
      const name = `${kind} ${channel}`
      if (!suspects.has(name)) return
      if (!channels.has(name)) channels.set(name, open(kind === 'arguments', false))
      joined.set(path.join('\n'), channels.get(name) as Strand)
      if (ends) channels.delete(name)
    })
    if (joined.size === 0 && !finder.mayOccurIn(event) && !event.includes('\\u')) continue
    visitLiterals(jsonInPlace(event, framing), (path, start, end, isName) => {
      if (event[start] !== '"') return
      const raw = event.slice(start + 1, end - 1)
      const text = raw.includes('\\') ? (JSON.parse(`"${raw}"`) as string) : raw
      const channel = isName || joined.size === 0 ? undefined : joined.get(path.join('\n'))
      if ((!channel && !finder.mayOccurIn(text)) || protocol.sealed?.(path, data, events)) return
      const member = isName ? '' : String(path.at(-1))
      const strand = channel ?? open(member === 'arguments', /id$/i.test(member))
      strand.text += text
      strand.literals.push({ offset: offset + start + 1, raw, length: text.length })
    })
  }
  return strands
}

/** Most of a long stream is text that names nothing, and its events need no closer look. */
function suspectChannels(protocol: Protocol, events: readonly AnswerEvent[], finder: Finder): Set<string> {
  const texts = new Map<string, string>()
  const take: PieceSink = (channel, kind, text, path) => {
    if (!path || typeof text !== 'string') return
    const name = `${kind} ${channel}`
    texts.set(name, (texts.get(name) ?? '') + text)
  }
  for (const { data } of events) if (data !== undefined) protocol.pieces?.(data, take)
  return new Set([...texts].filter(([, text]) => finder.mayOccurIn(text)).map(([name]) => name))
}

/** A replacement is escaped as the text that it replaces was. */
function escapingOf(strand: Strand, { sought, start, end }: Found): Pick<Place, 'depth' | 'slash'> {
  const match = strand.text.slice(start, end)
  const escapes = /(\\+)(?:u[0-9a-f]{4}|")/i.exec(match)?.[1]?.length ?? 0
  let layers = Math.min(escapes, 2)
  if (sought.text.includes('\\')) layers = Math.floor(Math.log2(longestRun(match) / longestRun(sought.text)))
  const slash = /(\\*)\//.exec(match)?.[1] || undefined
  return { depth: 1 + Math.max(layers, strand.isJson ? 1 : 0), slash }
}

function longestRun(text: string): number {
  return Math.max(1, ...(text.match(/\\+/g) ?? []).map((run) => run.length))
}

/** Turns rising offsets in a strand's text into offsets in the answer, in one pass. */
class RawCursor {
  private readonly literals: Strand['literals']
  private index = 0
  private literalStart = 0
  private decoded = 0
  private raw = 0

  constructor(strand: Strand) {
    this.literals = strand.literals
  }

  spans({ start, end }: Found): number[] {
    const spans: number[] = []
    for (let at = start; at < end; ) {
      const from = this.moveTo(at, true)
      at = Math.min(end, this.literalStart + this.literal().length)
      spans.push(from, this.moveTo(at, false))
    }
    return spans
  }

  private moveTo(position: number, isStart: boolean): number {
    while (isStart && position >= this.literalStart + this.literal().length) {
      this.decoded = this.literalStart += this.literal().length
      this.raw = 0
      this.index++
    }
    const { raw, offset } = this.literal()
    for (; this.decoded < position; this.decoded++) {
      this.raw += raw[this.raw] !== '\\' ? 1 : raw[this.raw + 1] === 'u' ? 6 : 2
    }
    return offset + this.raw
  }

  private literal(): Strand['literals'][number] {
    return this.literals[this.index] as Strand['literals'][number]
  }
}
