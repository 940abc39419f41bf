// Puts a request back together from an entry and the shared files that it names.
import { compareNames } from '../key/canonical.ts'
import { chainLink, isDigest } from '../key/digest.ts'
import { isString, type Json, JsonObject, MAX_DEPTH, parseJson, stringifyJson } from '../key/json.ts'
import { type Field, type Message, makeField } from '../key/request.ts'
import { fileText } from './entry.ts'
import type { StoredRequest, Turn, TurnMemo } from './recordings.ts'

/** Gives a shared file's bytes, or undefined if it is gone. */
export type SharedReader = (digest: string) => Promise<Uint8Array | undefined>

/** A few levels deeper than the request that it holds. Undefined if it is not a JSON object. */
export function parseFile(bytes: Uint8Array | undefined): JsonObject | undefined {
  try {
    return bytes && objectOf(parseJson(fileText(bytes), MAX_DEPTH + 4))
  } catch {
    return undefined
  }
}

/** Undefined if the entry's `request` is not one. */
export async function loadRequest(
  entry: Uint8Array,
  readShared: SharedReader,
  memo?: TurnMemo,
): Promise<StoredRequest | undefined> {
  const stored = objectOf(parseFile(entry)?.get('request'))
  const inline = objectOf(stored?.get('fields'))
  if (!stored || !inline) return undefined
  const missing: string[] = []
  const shared = async (digest: string, member: string): Promise<JsonObject | undefined> => {
    const file = isDigest(digest) ? parseFile(await readShared(digest)) : undefined
    if (file?.get(member) !== undefined) return file
    missing.push(digest)
    return undefined
  }

  const fields: Field[] = inline.names.map((name, i) =>
    makeField(name, stringifyJson(inline.values[i] as Json)),
  )
  const large = objectOf(stored.get('sharedFields'))
  for (const name of large?.names ?? []) {
    const digest = large?.tag(name) ?? ''
    const value = (await shared(digest, 'value'))?.get('value')
    fields.push(value ? makeField(name, stringifyJson(value)) : { name, text: 'null', digest })
  }

  const readTurn = async (digest: string): Promise<Turn | undefined> => {
    const file = await shared(digest, 'messages')
    const turn = file && { messages: messagesOf(file, 'messages'), earlierTurns: file.tag('earlierTurns') }
    if (turn) memo?.set(digest, turn)
    return turn
  }
  const turns = [messagesOf(stored, 'lastTurn')]
  const seen = new Set<string>()
  for (let digest = stored.tag('earlierTurns'); digest && !seen.has(digest); ) {
    seen.add(digest)
    const turn: Turn | undefined = memo?.get(digest) ?? (await readTurn(digest))
    if (turn) turns.push(turn.messages)
    digest = turn?.earlierTurns
  }

  return {
    method: textOf(stored, 'method') ?? '',
    destination: textOf(stored, 'destination') ?? '',
    headers: JSON.parse(stringifyJson(objectOf(stored.get('headers')) ?? '{}')) as Record<string, string>,
    sample: textOf(stored, 'sample'),
    fields: fields.sort((a, b) => compareNames(a.name, b.name)),
    conversation: textOf(stored, 'conversation'),
    messages: turns.reverse().flat(),
    missing,
  }
}

/** The messages of one turn, each with its digest. */
export function messagesOf(turn: JsonObject, member: 'lastTurn' | 'messages'): Message[] {
  const items = turn.get(member)
  const fromModel = Number(turn.get('fromModel') ?? 0)
  let digest = turn.tag('earlierTurns') ?? ''
  return (Array.isArray(items) ? items : []).map((item, i) => {
    const text = stringifyJson(item)
    digest = chainLink(digest, [text]).digest
    return { text, digest, fromModel: i < fromModel }
  })
}

function objectOf(value: Json | undefined): JsonObject | undefined {
  return value instanceof JsonObject ? value : undefined
}

function textOf(holder: JsonObject, name: string): string | undefined {
  const value = holder.get(name)
  return isString(value) ? (JSON.parse(value) as string) : undefined
}
