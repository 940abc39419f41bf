// Splits a body into the members before the conversation, its messages, and the members after it.
// Each part that a recent request also had is recognised by its bytes; only the rest is parsed and hashed.
import type { Body } from './body.ts'
import { CanonicalWriter, compareNames, type Findings, type Level, memberShape } from './canonical.ts'
import { ByteScanner, JsonObject, type Scanner, tooMany } from './json.ts'
import { Memories, type Memory, Recent, type RememberedFields, type RememberedMessages } from './memory.ts'
import {
  type Address,
  type Field,
  type KeyedRequest,
  keyOf,
  type Message,
  makeField,
  ReadMessage,
  readField,
} from './request.ts'
import type { Held, Tokenizer } from './tokens.ts'

export interface RequestFormat {
  shape: Level
  /** The top-level array that grows from turn to turn. */
  conversation?: string
  fromModel?(message: JsonObject): boolean
}

/** Below this, reading a body costs less than remembering it. */
const SMALLEST_REMEMBERED = 4096
/** Each costs far more memory than its few bytes could, and no provider takes so many. */
const MOST_PARTS = 250_000
/** So many messages in a row are also remembered as one, since starting a comparison costs more than its bytes. */
const MESSAGES_IN_A_RUN = 16

/** The rest are remembered once a second request has come as far. With a sliding window, none ever does. */
const NEW_MESSAGES_AT_FIRST = 8

export class RequestReader {
  private readonly memories = new Memories()

  read(address: Address, body: Body, format: RequestFormat, tokenizer: Tokenizer): KeyedRequest {
    const memory = body.length < SMALLEST_REMEMBERED ? undefined : this.memories.of(tokenizer, format)
    return new Reading(body, format, tokenizer, this.memories, memory).request(address)
  }
}

/** A short piece of a parsed text would keep all of that text alive. */
function detached({ name, text, digest }: Field): Field {
  return { name: structuredClone(name), text: structuredClone(text), digest }
}

class Reading {
  private readonly body: Body
  private readonly format: RequestFormat
  private readonly writer: CanonicalWriter
  private readonly memories: Memories
  private readonly memory: Memory | undefined

  private readonly fields: Field[] = []
  private readonly messages: Message[] = []
  private readonly held: Held = new Map()
  private readonly secrets: string[] = []

  /** The bytes before this are read. */
  private offset = 0
  private scanner: Scanner | undefined
  /** The offset at which the scanner's bytes start. */
  private scannerStart = 0
  private scannedBytes = 0
  private readonly remembered = { messages: [] as ReadMessage[], bytes: 0 }

  constructor(body: Body, format: RequestFormat, tokenizer: Tokenizer, memories: Memories, memory?: Memory) {
    this.body = body
    this.format = format
    this.writer = new CanonicalWriter(tokenizer)
    this.memories = memories
    this.memory = memory
  }

  request(address: Address): KeyedRequest {
    const hasConversation = this.body.length > 0 || address.method === 'POST' ? this.head() : false
    try {
      if (hasConversation) this.rest()
    } finally {
      this.detachMessages()
    }
    const { messages, held, secrets } = this
    if (messages.length > MOST_PARTS) throw tooMany(MOST_PARTS, 'messages')
    const fields = this.fields.sort((a, b) => compareNames(a.name, b.name))
    return {
      method: address.method,
      destination: address.destination,
      headers: address.headers,
      sample: address.sample,
      fields,
      conversation: hasConversation ? this.format.conversation : undefined,
      messages,
      key: keyOf(address, fields, messages.at(-1)?.digest ?? ''),
      held,
      ids: this.writer.ids,
      secrets,
    }
  }

  /** Reads up to the conversation's opening bracket, or to the end if there is no conversation. */
  private head(): boolean {
    const known = this.memory?.heads.find(this.body, 0)
    if (known) {
      this.reuseFields(known)
      return true
    }
    const scanner = this.scan(this.body.length)
    scanner.skipByteOrderMark()
    scanner.expect('{')
    if (!scanner.take('}')) {
      do {
        const name = scanner.name()
        if (name === this.format.conversation && scanner.take('[')) {
          this.fields.push(makeField(name, '[]'))
          this.endFields(this.memory?.heads, 0)
          return true
        }
        this.field(scanner, name)
      } while (scanner.take(','))
      scanner.expect('}')
    }
    scanner.expectEnd()
    this.endFields(undefined, 0)
    return false
  }

  private rest(): void {
    let place = this.knownMessages()
    const lastRemembered = place?.wasPassed ? Infinity : this.messages.length + NEW_MESSAGES_AT_FIRST
    const tail = this.memory?.tails.find(this.body)
    // The tail starts with a closing bracket, which need not be the conversation's: then go on past it.
    let end = tail ? this.body.length - tail.bytes.length + 1 : this.body.length
    if (end <= this.offset || this.scanner) end = this.body.length
    let scanner = this.scanner ?? this.scan(end)
    for (;;) {
      try {
        if (scanner.peek() === 0x5d) break
        if (place && this.messages.length === lastRemembered) {
          place.wasPassed = true
          place = undefined
        }
        place = this.message(scanner, place)
      } catch (error) {
        if (end === this.body.length) throw error
        scanner = this.scan((end = this.body.length))
      }
    }
    if (this.memory) this.advance(scanner)
    if (tail && this.offset + tail.bytes.length === this.body.length) this.reuseFields(tail)
    else this.tail(end === this.body.length ? scanner : this.scan(this.body.length))
  }

  /** Follows the remembered messages as far as they match, and gives the place for the next. */
  private knownMessages(): Recent<RememberedMessages> | undefined {
    let place = this.memory?.firstMessages
    let singles: { place: Recent<RememberedMessages>; items: RememberedMessages[] } | undefined
    while (place) {
      const known = place.find(this.body, this.offset)
      if (!known) break
      this.messages.push(...known.messages)
      this.reuse(known)
      if (known.messages.length > 1) singles = undefined
      else if ((singles ??= { place, items: [] }).items.push(known) === MESSAGES_IN_A_RUN) {
        singles.place.add(this.memories.merge(singles.items))
        singles = undefined
      }
      place = known.next
    }
    return place
  }

  private message(
    scanner: Scanner,
    place?: Recent<RememberedMessages>,
  ): Recent<RememberedMessages> | undefined {
    const previous = this.messages.at(-1)
    if (previous) scanner.expect(',')
    const value = scanner.part(2)
    const written = this.writer.message(
      value,
      memberShape(this.format.shape, this.format.conversation as string),
    )
    const isObject = value instanceof JsonObject
    const fromModel = isObject && this.format.fromModel?.(value) === true
    const message = new ReadMessage(previous, written, fromModel)
    if (this.messages.push(message) > MOST_PARTS) throw tooMany(MOST_PARTS, 'messages')
    const findings = this.note(this.writer.takeFindings())
    if (!this.memory) return undefined
    const start = this.advance(scanner)
    // A number's bytes could be the start of a longer one.
    if (!place || !isObject || this.memories.isFull) return undefined
    const next = new Recent<RememberedMessages>()
    place.add({
      bytes: this.memories.keep(this.body, start, this.offset),
      findings,
      messages: [message],
      next,
    })
    this.remembered.messages.push(message)
    this.remembered.bytes += this.offset - start
    return next
  }

  /** An image in a remembered message keeps all the scanned text alive, even if little of it is remembered. */
  private detachMessages(): void {
    const { messages, bytes } = this.remembered
    if (2 * bytes < this.scannedBytes) for (const message of messages) message.detach()
  }

  private tail(scanner: Scanner): void {
    const first = this.fields.length
    scanner.expect(']')
    while (scanner.take(',')) this.field(scanner, scanner.name())
    scanner.expect('}')
    scanner.expectEnd()
    this.endFields(this.memory?.tails, first)
  }

  private field(scanner: Scanner, name: string): void {
    const value = scanner.part(1)
    const shape = memberShape(this.format.shape, name)
    if (shape === 'omitted') return
    if (this.fields.length >= MOST_PARTS) throw tooMany(MOST_PARTS, 'top-level members')
    this.fields.push(readField(this.writer.name(name).slice(1, -1), this.writer.write(value, shape)))
  }

  private endFields(place: Recent<RememberedFields> | undefined, first: number): void {
    const findings = this.note(this.writer.takeFindings())
    if (!place) return
    const start = this.advance(this.scanner as Scanner)
    const bytes = this.memories.keep(this.body, start, this.offset)
    place.add({ bytes, findings, fields: this.fields.slice(first).map(detached) })
  }

  private reuseFields(known: RememberedFields): void {
    for (const field of known.fields) this.fields.push(field)
    this.reuse(known)
  }

  private reuse({ bytes, findings }: RememberedFields | RememberedMessages): void {
    this.offset += bytes.length
    if (this.scanner) this.scanner.position = this.offset - this.scannerStart
    if (!findings) return
    this.note(findings)
    const { ids } = this.writer
    for (let i = 0; i < findings.declared.length; i++) ids.set(findings.declared[i] as string, ids.size)
  }

  private note(findings: Findings | undefined): Findings | undefined {
    if (!findings) return undefined
    for (const [text, name] of findings.held) this.held.set(text, name)
    for (const secret of findings.secrets) this.secrets.push(secret)
    return findings
  }

  private scan(end: number): Scanner {
    this.scannerStart = this.offset
    this.scannedBytes += end - this.offset
    return (this.scanner = new ByteScanner(this.body.bytes(this.offset, end)))
  }

  /** Brings `offset` up to the scanner, and gives its earlier value. */
  private advance(scanner: Scanner): number {
    const start = this.offset
    this.offset = this.scannerStart + scanner.position
    return start
  }
}
