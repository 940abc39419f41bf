// Missed requests as the lines of a log. A turn or a large field is written once, however many requests hold it.
import { sha256 } from '../../key/digest.ts'
import type { Field, Message, RequestRecord } from '../../key/request.ts'

interface Part {
  part: string
  /** Absent where the part `sameAs` has it. */
  text?: string
  sameAs?: string
  previous?: string | undefined
  fromModel?: boolean | undefined
}
type Head = Omit<RequestRecord, 'messages' | 'fields'> & {
  key: string
  fields: { name: string; text?: string; digest?: string }[]
  lastMessage?: string | undefined
}
export type RequestLine = Part | Head

/** A shorter text takes no more room than naming it. */
const SHORTEST_NAMED = 100
const LONGEST_COPIED = 256 * 1024
/** JSON, as every part is. No request holds it, since text that looks like a token is escaped. */
const IN_THE_CACHE = '"{{reprise:in-the-cache}}"'

/** For a request that the cache now holds: its very long parts keep only their digests. */
export function abridged(request: RequestRecord): RequestRecord {
  const cut = <Item extends { text: string }>(item: Item): Item =>
    item.text.length > LONGEST_COPIED ? { ...item, text: IN_THE_CACHE } : item
  return { ...request, fields: request.fields.map(cut), messages: request.messages.map(cut) }
}

/** About how many characters it has. Never 0. */
export function lengthOf({ destination, fields, messages }: RequestRecord): number {
  return [...fields, ...messages].reduce((sum, { text }) => sum + text.length, destination.length + 1)
}

export function isAbridged({ fields, messages }: RequestRecord): boolean {
  return [...fields, ...messages].some(({ text }) => text === IN_THE_CACHE)
}

/** Turns requests into lines, and remembers what its earlier lines hold. */
export class RequestWriter {
  /** Keys and digests. */
  private readonly written = new Set<string>()
  /**
   * By a text's hash, the part that holds it. A turn's digest covers all before it, so with the time in a system
   * prompt, each request would hold the whole conversation again.
   */
  private readonly holders = new Map<string, string>()

  get size(): number {
    return this.written.size
  }

  linesOf(key: string, request: RequestRecord): RequestLine[] {
    const { written } = this
    if (written.has(key)) return []
    const { method, destination, headers, sample, conversation, messages } = request
    const lines: RequestLine[] = []
    const addPart = (part: string, text: string, place?: Partial<Part>): void => {
      // A later request that is not stored needs the text after all.
      const name = text === IN_THE_CACHE && !written.has(part) ? `${part} abridged` : part
      if (!written.has(name)) lines.push({ part, ...place, ...this.textOrHolder(part, text) })
      written.add(name)
    }
    for (const [i, { digest, text, fromModel }] of messages.entries()) {
      if (!written.has(digest))
        addPart(digest, text, { previous: messages[i - 1]?.digest, fromModel: fromModel || undefined })
    }
    const fields = request.fields.map(({ name, text, digest }) => {
      if (digest) addPart(digest, text)
      return digest ? { name, digest } : { name, text }
    })
    const lastMessage = messages.at(-1)?.digest
    lines.push({ key, method, destination, headers, sample, conversation, fields, lastMessage })
    written.add(key)
    return lines
  }

  private textOrHolder(part: string, text: string): Pick<Part, 'text' | 'sameAs'> {
    if (text.length < SHORTEST_NAMED) return { text }
    const hash = sha256(text)
    const sameAs = this.holders.get(hash)
    if (sameAs) return { sameAs }
    this.holders.set(hash, part)
    return { text }
  }
}

/** Gives a request by its key, or undefined if the lines lack any of it. */
export function requestsIn(lines: RequestLine[]): (key: string) => RequestRecord | undefined {
  const parts = new Map<string, { text: string; previous: string | undefined; fromModel: boolean }>()
  const heads = new Map<string, Head>()
  for (const line of lines) {
    if ('part' in line) {
      const text = line.sameAs ? parts.get(line.sameAs)?.text : line.text
      const adds = text !== undefined && (text !== IN_THE_CACHE || !parts.has(line.part))
      if (adds) parts.set(line.part, { text, previous: line.previous, fromModel: line.fromModel ?? false })
    } else {
      heads.set(line.key, line)
    }
  }
  return (key) => {
    const head = heads.get(key)
    if (!head) return undefined
    const messages: Message[] = []
    for (let digest = head.lastMessage; digest; ) {
      const part = parts.get(digest)
      if (!part || messages.length > parts.size) return undefined
      messages.push({ digest, text: part.text, fromModel: part.fromModel })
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
