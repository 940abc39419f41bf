// Reads an answer as it arrives. All of it goes on to the client at once, except its ending:
// that waits until the answer is stored, so that no client acts on an answer that could yet be lost.
import { isUtf8 } from 'node:buffer'
import { countOf } from '../key/utf8.ts'
import { type AnswerEvent, eventEnds, type Framing, framingOf, parseEvent } from '../protocols/events.ts'
import type { ParsedAnswer, Protocol } from '../protocols/protocol.ts'

export const LARGEST_ANSWER = 256 * 2 ** 20
/** Each takes memory, however short it is. */
export const MOST_EVENTS = 1_000_000
export const MOST_OBJECTS = 4_000_000
/** An answer is too short to pass that count within this many bytes. */
const UNCOUNTED_BYTES = 2 ** 22
/** So many to a chunk mark a stream that arrives at a model's pace. */
const FEW_EVENTS = 4

export class Gate {
  ending: 'closing' | 'final' | undefined
  /** Why the answer is only passed on. */
  unreadable: 'too-large' | 'not-utf8' | undefined
  private readonly protocol: Protocol
  private readonly contentType: string
  private readonly framing: Framing
  /** Those of a slow stream wait as text, which takes a third of the memory. */
  private events: (AnswerEvent | string)[] = []
  private size = 0
  private objects = 0
  /** The bytes of the event in progress. */
  private partial: Buffer[] = []
  /** Their last few, which may be the start of the blank line that ends it. */
  private partialEnd = ''
  private held: Buffer[] = []

  constructor(protocol: Protocol, contentType: string) {
    this.protocol = protocol
    this.contentType = contentType
    this.framing = framingOf(contentType)
  }

  /** Gives what may go to the client now. */
  take(chunk: Buffer): Buffer[] {
    if (this.unreadable) return [chunk]
    this.size += chunk.length
    if (this.size > UNCOUNTED_BYTES) this.objects += countOf(0x7b, chunk) + countOf(0x5b, chunk)
    if (this.size > LARGEST_ANSWER || this.events.length > MOST_EVENTS || this.objects > MOST_OBJECTS)
      return [...this.giveUp('too-large'), chunk]
    this.partial.push(chunk)
    // The end of the HTTP message is what such an answer holds back.
    if (this.framing === 'whole') return [chunk]

    const view = this.partialEnd + chunk.toString('latin1')
    const ends = eventEnds(view, this.framing)
    this.partialEnd = view.slice(Math.max(ends.at(-1) ?? 0, view.length - 3))
    if (ends.length === 0) return []
    const bytes = this.partial.length === 1 ? chunk : Buffer.concat(this.partial)
    return this.takeEvents(bytes, ends, bytes.length - view.length)
  }

  /** Call once, after the last chunk. Undefined if the answer is unreadable. */
  collected(): ParsedAnswer | undefined {
    const { framing, contentType } = this
    const rest = Buffer.concat(this.partial)
    const isText = isUtf8(rest)
    if (!isText && framing !== 'whole') this.unreadable ??= 'not-utf8'
    if (this.unreadable) return undefined
    const events = this.events
      .splice(0)
      .map((each) => (typeof each === 'string' ? parseEvent(each, framing) : each))
    if (rest.length > 0 || framing === 'whole')
      events.push(parseEvent(isText ? rest.toString() : '', framing))
    return { framing, contentType, events, binary: isText ? undefined : rest }
  }

  /** What the client has not had yet. */
  withheld(): Buffer[] {
    return this.framing === 'whole' ? [] : [...this.held, ...this.partial]
  }

  private takeEvents(bytes: Buffer, ends: number[], shift: number): Buffer[] {
    const complete = (ends.at(-1) as number) + shift
    if (!isUtf8(bytes.subarray(0, complete))) return this.giveUp('not-utf8')
    let start = 0
    let passed = 0
    for (const end of ends) {
      const event = parseEvent(bytes.toString('utf8', start, end + shift), this.framing)
      this.events.push(ends.length > FEW_EVENTS ? event : event.text)
      start = end + shift
      // With several choices, one may go on after another has finished.
      const ending = this.ending === 'final' ? 'final' : this.protocol.ending?.(event)
      this.ending = ending ?? (this.ending && !this.hasContent(event) ? this.ending : undefined)
      if (!this.ending) passed = start
    }
    const forward = passed > 0 ? [...this.held.splice(0), bytes.subarray(0, passed)] : []
    if (passed < complete) this.held.push(bytes.subarray(passed, complete))
    this.partial = complete < bytes.length ? [bytes.subarray(complete)] : []
    return forward
  }

  private hasContent({ data }: AnswerEvent): boolean {
    let found = false
    this.protocol.pieces?.(data, (_channel, _kind, text) => (found ||= Boolean(text)))
    return found
  }

  private giveUp(why: 'too-large' | 'not-utf8'): Buffer[] {
    const withheld = this.withheld()
    this.unreadable = why
    this.ending = undefined
    this.events = []
    this.partial = []
    this.held = []
    return withheld
  }
}
