// Missed requests as the lines of a log. A turn or a large field is written once, however many requests hold it.
import type { Field, Message, RequestRecord } from '../../key/request.ts'

type Part = { part: string; text: string; previous?: string | undefined; fromModel?: boolean | undefined }
type Head = Omit<RequestRecord, 'messages' | 'fields'> & {
  key: string
  fields: { name: string; text?: string; digest?: string }[]
  lastMessage?: string | undefined
}
export type RequestLine = Part | Head

const LONGEST_COPIED = 256 * 1024
/** JSON, as every part is. No request holds it, since text that looks like a token is escaped. */
const IN_THE_CACHE = '"{{reprise:in-the-cache}}"'

/** For a request that the cache now holds: its very long parts keep only their digests. */
export function abridged(request: RequestRecord): RequestRecord {
  const cut = <Item extends { text: string }>(item: Item): Item =>
    item.text.length > LONGEST_COPIED ? { ...item, text: IN_THE_CACHE } : item
  return { ...request, fields: request.fields.map(cut), messages: request.messages.map(cut) }
}

export function isAbridged({ fields, messages }: RequestRecord): boolean {
  return [...fields, ...messages].some(({ text }) => text === IN_THE_CACHE)
}

/** `written` holds the keys and digests that the file has already, and gains the new ones. */
export function requestLines(key: string, request: RequestRecord, written: Set<string>): RequestLine[] {
  if (written.has(key)) return []
  const { method, destination, headers, sample, conversation, messages } = request
  const lines: RequestLine[] = []
  const addPart = (line: Part): void => {
    // A later request that is not stored needs the text after all.
    const name = line.text === IN_THE_CACHE && !written.has(line.part) ? `${line.part} abridged` : line.part
    if (!written.has(name)) lines.push(line)
    written.add(name)
  }
  for (const [i, { digest, text, fromModel }] of messages.entries()) {
    if (!written.has(digest))
      addPart({ part: digest, previous: messages[i - 1]?.digest, fromModel: fromModel || undefined, text })
  }
  const fields = request.fields.map(({ name, text, digest }) => {
    if (digest) addPart({ part: digest, text })
    return digest ? { name, digest } : { name, text }
  })
  const lastMessage = messages.at(-1)?.digest
  lines.push({ key, method, destination, headers, sample, conversation, fields, lastMessage })
  written.add(key)
  return lines
}

/** Gives a request by its key, or undefined if the lines lack any of it. */
export function requestsIn(lines: RequestLine[]): (key: string) => RequestRecord | undefined {
  const parts = new Map<string, Part>()
  const heads = new Map<string, Head>()
  for (const line of lines) {
    if (!('part' in line)) heads.set(line.key, line)
    else if (line.text !== IN_THE_CACHE || !parts.has(line.part)) parts.set(line.part, line)
  }
  return (key) => {
    const head = heads.get(key)
    if (!head) return undefined
    const messages: Message[] = []
    for (let digest = head.lastMessage; digest; ) {
      const part = parts.get(digest)
      if (!part || messages.length > parts.size) return undefined
      messages.push({ digest, text: part.text, fromModel: part.fromModel ?? false })
      digest = part.previous
    }
    const fields = head.fields.map(({ name, text, digest }) => {
      return { name, digest, text: digest ? parts.get(digest)?.text : text }
    })
    if (!fields.every((field): field is Field => field.text !== undefined)) return undefined
    const { method, destination, headers, sample, conversation } = head
    return { method, destination, headers, sample, conversation, fields, messages: messages.reverse() }
  }
}
