import { chainLink, sha256 } from './digest.ts'
import type { Held } from './tokens.ts'
import { decoded, LazyText, type Utf8 } from './utf8.ts'

/** Part of the stored format: a change to what is hashed needs a new version and a migration. */
const KEY_VERSION = 'reprise/1'

/** A member this long is hashed and stored by its digest, once for all the requests that send it. */
const SHARED_FIELD_LENGTH = 2048

/** A top-level member of the body. The conversation stands here as an empty array. */
export interface Field {
  /** Canonically escaped, without quotes. */
  name: string
  /** Canonical JSON, with tokens. */
  text: string
  digest: string | undefined
}

export interface Message {
  /** Canonical JSON, with tokens. */
  text: string
  /** Of this message and all before it. */
  digest: string
  fromModel: boolean
  /** `text` in pieces, if it holds a huge string. Reading any of `text` would copy all of it. */
  pieces?: string[] | undefined
}

export interface Address {
  method: string
  /** The upstream's origin, path and query, less credentials. */
  destination: string
  /** Those that change an answer. */
  headers: Record<string, string>
  sample: string | undefined
}

/** Everything that a key covers, in a form that is safe to store and to show. */
export interface RequestRecord extends Address {
  /** Sorted by name. */
  fields: Field[]
  /** The name of the field that `messages` belong in. */
  conversation: string | undefined
  messages: Message[]
}

export interface KeyedRequest extends RequestRecord {
  key: string
  /** The attempt values that the request held. */
  held: Held
  /** The history's tool-call ids, each with its number. */
  ids: ReadonlyMap<string, number>
  /** Credentials that stood in the body. */
  secrets: readonly string[]
}

export function makeField(name: string, text: string): Field {
  return { name, text, digest: text.length < SHARED_FIELD_LENGTH ? undefined : sha256(text) }
}

/** A character takes at most three bytes, so only a field that could be short is decoded now. */
export function readField(name: Utf8, text: Utf8): Field {
  if (text.length < 3 * SHARED_FIELD_LENGTH) return makeField(decoded(name), decoded(text))
  return Object.assign(new LazyText([text]), { name: decoded(name), digest: sha256(text, 'latin1') })
}

export class ReadMessage extends LazyText implements Message {
  readonly digest: string
  readonly fromModel: boolean

  constructor(previous: Message | undefined, written: Utf8[], fromModel: boolean) {
    const { pieces, digest } = chainLink(previous?.digest ?? '', written, 'latin1')
    super(pieces)
    this.digest = digest
    this.fromModel = fromModel
  }
}

export function keyOf(address: Address, fields: Field[], chain: string): string {
  const { method, destination, headers, sample } = address
  let text = `${KEY_VERSION}\n${JSON.stringify([method, destination, headers, sample])}\n${chain}`
  for (const field of fields) text += `\n"${field.name}":${field.digest ? `#${field.digest}` : field.text}`
  return sha256(text)
}

/** A top-level member's canonical JSON. */
export function fieldText(request: Pick<RequestRecord, 'fields'>, name: string): string | undefined {
  return request.fields.findLast((field) => field.name === name)?.text
}

/** The whole body as canonical JSON. */
export function bodyText({ fields, conversation, messages }: RequestRecord): string {
  const history = `[${messages.map((message) => message.text).join(',')}]`
  // If the name repeats, the conversation is its first array.
  const place = fields.findIndex(({ name, text }) => name === conversation && text === '[]')
  return `{${fields.map(({ name, text }, i) => `"${name}":${i === place ? history : text}`).join(',')}}`
}
