// How an entry and its request are cut into files. Canonical JSON goes in as it is, so nothing is rounded.
import { GAP, withGapsFilled } from '../key/canonical.ts'
import type { Field, Message, RequestRecord } from '../key/request.ts'
import { joined } from '../key/utf8.ts'
import { type Entry, FORMAT } from './entry.ts'

/** A turn also ends on reaching this length, so that a long prompt is stored once and a hit does not read it. */
const TURN_LENGTH = 8192
const EXCERPT_LENGTH = 2000

/** A part of a request that other requests can have too. The same digest always gives the same bytes. */
export interface SharedFile {
  digest: string
  bytes: () => Buffer
}

export interface RequestLayout {
  /** Large fields, then earlier turns from the oldest. */
  shared: SharedFile[]
  earlierTurns: string | undefined
  lastTurn: Message[]
}

export function layOut({ fields, messages }: RequestRecord): RequestLayout {
  const shared = fields.flatMap(sharedField)
  let earlierTurns: string | undefined
  let start = 0
  let length = 0
  messages.forEach((message, i) => {
    length += message.text.length
    const modelSpeaksNext = !message.fromModel && messages[i + 1]?.fromModel
    if (length < TURN_LENGTH && !modelSpeaksNext) return
    const [previous, first] = [earlierTurns, start]
    shared.push({ digest: message.digest, bytes: () => turnBytes(previous, messages.slice(first, i + 1)) })
    earlierTurns = message.digest
    start = i + 1
    length = 0
  })
  return { shared, earlierTurns, lastTurn: messages.slice(start) }
}

function sharedField({ digest, text }: Field): SharedFile[] {
  return digest
    ? [{ digest, bytes: () => Buffer.from(`${object({ format: `${FORMAT}`, value: text }, '')}\n`) }]
    : []
}

function turnBytes(previous: string | undefined, messages: Message[]): Buffer {
  const fillings = messages.flatMap(({ pieces }) => (pieces ? [pieces] : []))
  const withGaps = messages.map((message) => (message.pieces ? { ...message, text: GAP } : message))
  const members = { format: `${FORMAT}`, earlierTurns: json(previous), ...turn('messages', withGaps, '  ') }
  const text = `${object(members, '')}\n`
  if (fillings.length === 0) return Buffer.from(text)
  const pieces = withGapsFilled(text, fillings)
  const bytes = Buffer.allocUnsafe(pieces.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0))
  pieces.reduce((at, piece) => at + bytes.write(piece, at), 0)
  return bytes
}

/** `fromModel` lets a reader cut the same turns without knowing the protocol. */
function turn(name: string, messages: Message[], indent: string): Record<string, string | undefined> {
  const fromModel = messages.filter((message) => message.fromModel).length
  const texts = messages.map((message) => message.text)
  return { fromModel: json(fromModel || undefined), [name]: list(texts, indent) }
}

export function entryText(entry: Entry, request: RequestRecord, layout: RequestLayout): string {
  const { answer, assembled } = entry
  const members = {
    format: `${FORMAT}`,
    request: requestText(request, layout),
    assembled: assembled?.length ? list(assembled.map(stringify), '  ') : undefined,
    // From here on comes what a hit needs: see hit-part.ts.
    protocol: json(entry.protocol),
    model: json(entry.model),
    run: json(entry.run),
    recordedAt: json(entry.recordedAt),
    refusal: json(entry.refusal || undefined),
    usage: json(entry.usage),
    timing: json(entry.timing),
    status: json(entry.status),
    contentType: json(entry.contentType),
    answer:
      'events' in answer
        ? object({ events: list(answer.events.map(stringify), '    ') }, '  ')
        : json(answer),
    checksum: json(entry.checksum),
    bindings: json(entry.bindings),
    command: json(entry.command),
    refreshed: json(entry.refreshed || undefined),
    key: json(entry.key),
    draw: json(entry.draw),
  }
  return `${object(members, '')}\n`
}

function requestText(request: RequestRecord, { earlierTurns, lastTurn }: RequestLayout): string {
  const inline = request.fields.filter((field) => !field.digest).map(({ name, text }) => `"${name}":${text}`)
  const shared = request.fields
    .filter((field) => field.digest)
    .map(({ name, digest }) => `"${name}":"${digest}"`)
  const last = lastTurn.length === 0 ? request.messages.at(-1) : undefined
  const members = {
    method: json(request.method),
    destination: json(request.destination),
    headers: json(request.headers),
    sample: json(request.sample),
    fields: `{${inline.join(',')}}`,
    sharedFields: shared.length > 0 ? `{${shared.join(',')}}` : undefined,
    conversation: json(request.conversation),
    earlierTurns: json(earlierTurns),
    ...(lastTurn.length > 0 && turn('lastTurn', lastTurn, '    ')),
    lastTurnExcerpt: json(last && excerptOf(last)),
  }
  return object(members, '  ')
}

function excerptOf({ text, pieces = [text] }: Message): string {
  return pieces.reduce((excerpt, piece) => excerpt + piece.slice(0, EXCERPT_LENGTH - excerpt.length), '')
}

function stringify(value: unknown): string {
  return JSON.stringify(value)
}

function json(value: unknown): string | undefined {
  return value === undefined ? undefined : stringify(value)
}

function object(members: Record<string, string | undefined>, indent: string): string {
  let lines = ''
  for (const name in members) {
    if (members[name]) lines += `${lines && ','}\n${indent}  "${name}": ${members[name]}`
  }
  return `{${lines}\n${indent}}`
}

function list(items: string[], indent: string): string {
  return `[\n${indent}  ${joined(items, `,\n${indent}  `)}\n${indent}]`
}
