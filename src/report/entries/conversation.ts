// An entry or a missed request as a conversation, in plain data. Its text is as recorded: whoever shows it escapes it.
import { type Json, JsonObject, parseJson, stringifyJson } from '../../key/json.ts'
import type { RequestRecord } from '../../key/request.ts'
import { assemble } from '../../protocols/assemble.ts'
import { type AnswerEvent, framingOf, parseEvent, splitEvents } from '../../protocols/events.ts'
import { protocolFor } from '../../protocols/index.ts'
import { objectOf, objectsOf, stringOf } from '../../protocols/loose.ts'
import { checksumOf, contentOf, type Entry, entryId } from '../../recordings/entry.ts'
import type { Recordings } from '../../recordings/recordings.ts'
import { imagesOf, itemsOf, member, type Part, partsOf, type Turn, textIn, turnOf } from './message-parts.ts'

export type { MediaPart, Part, Turn } from './message-parts.ts'

export interface Conversation extends Pick<RequestRecord, 'method' | 'destination' | 'headers' | 'sample'> {
  /** The body's other members, each as JSON text. */
  settings: { name: string; json: string }[]
  tools: { name: string; description?: string | undefined; json: string }[]
  /** The system prompt first. */
  turns: Turn[]
}

type Facts = 'key' | 'draw' | 'protocol' | 'model' | 'run' | 'recordedAt' | 'usage' | 'timing' | 'contentType'

export interface ShownEntry extends Pick<Entry, Facts | 'refusal' | 'foreign'> {
  id: string
  /** The answer is no longer the one that was recorded. `answer` is what a hit gets. */
  edited: boolean
  /** Absent if MAS wrote the entry. */
  request?: Conversation | undefined
  /** The digests of shared files that are gone, so that `request` lacks its start or its tools. */
  missing: string[]
  answer: Part[]
}

const SYSTEM = ['system', 'instructions', 'systemInstruction', 'system_instruction']
const INPUT = ['messages', 'contents', 'content', 'input', 'prompt', 'file', 'image', 'image[]']

export function conversationOf(request: RequestRecord): Conversation {
  const { method, destination, headers, sample } = request
  const rest = new Map(request.fields.map(({ name, text }) => [name, text]))
  rest.delete(request.conversation ?? '')
  const take = (...names: string[]): Json[] =>
    names.flatMap((name) => {
      const text = rest.get(name)
      rest.delete(name)
      return text === undefined ? [] : [parseJson(text)]
    })

  const turns: Turn[] = [{ role: 'system', parts: take(...SYSTEM).flatMap(partsOf) }]
  if (destination.startsWith('tool:')) {
    const [name, input = []] = take('tool', 'arguments')
    const call = { name: JSON.parse(stringifyJson(name ?? '""')) as string, arguments: stringifyJson(input) }
    turns.push({ role: 'program', parts: [{ type: 'tool-call', ...call }] })
  } else if (request.messages.length === 0) {
    const parts = [...take(...INPUT).flatMap(inputParts), ...take('images').flatMap(imagesOf)]
    turns.push({ role: 'user', parts })
  }
  const tools = take('tools', 'functions').flatMap(itemsOf).flatMap(toolsOf)
  return {
    method,
    destination,
    headers,
    sample,
    settings: [...rest].map(([name, json]) => ({ name, json })),
    tools,
    turns: [
      ...turns.filter(({ parts }) => parts.length > 0),
      ...withToolNames(request.messages.map(({ text }) => turnOf(parseJson(text)))),
    ],
  }
}

/** Most protocols give a result only the id of its call. */
function withToolNames(turns: Turn[]): Turn[] {
  const names = new Map<string, string | undefined>()
  for (const part of turns.flatMap(({ parts }) => parts)) {
    if (part.type === 'tool-call' && part.id) names.set(part.id, part.name)
    if (part.type === 'tool-result' && part.id) part.name ??= names.get(part.id)
  }
  return turns
}

/** A list of numbers is one input, given as tokens. */
function inputParts(input: Json): Part[] {
  const isTokens = Array.isArray(input) && typeof input[0] === 'string' && /^\d/.test(input[0])
  return partsOf(isTokens ? [input] : input)
}

function toolsOf(tool: Json): Conversation['tools'] {
  const declared = member(tool, 'functionDeclarations')
  if (declared) return itemsOf(declared).flatMap(toolsOf)
  const inner = member(tool, 'function', 'custom') ?? tool
  const name = textIn(inner, 'name', 'type') ?? (tool instanceof JsonObject ? tool.names[0] : undefined)
  return [{ name: name ?? 'tool', description: textIn(inner, 'description'), json: stringifyJson(tool) }]
}

/** Undefined if there is no such entry. Throws `DamagedEntry` or `NewerFormat`. */
export async function showEntry(recordings: Recordings, id: string): Promise<ShownEntry | undefined> {
  const [entry, request] = await Promise.all([recordings.entry(id), recordings.request(id)])
  if (!entry) return undefined
  const { key, draw, protocol, model, run, recordedAt, usage, timing, contentType, refusal, foreign } = entry
  const edited = checksumOf(contentOf(entry.answer)) !== entry.checksum
  return {
    id: entryId(key, draw),
    key,
    draw,
    protocol,
    model,
    run,
    recordedAt,
    usage,
    timing,
    contentType,
    refusal,
    foreign,
    edited,
    request: request && conversationOf(request),
    missing: request?.missing ?? [],
    answer: answerOf(entry, request, edited),
  }
}

function answerOf(entry: Entry, request: RequestRecord | undefined, edited: boolean): Part[] {
  const { answer, contentType } = entry
  if ('base64' in answer) {
    const kind = entry.protocol.endsWith('speech') ? 'audio' : 'file'
    return [{ type: 'media', kind, mediaType: contentType, base64: answer.base64 }]
  }
  const text = contentOf(answer).toString()
  const framing = framingOf(contentType)
  const events = splitEvents(text, framing).map((each) => parseEvent(each, framing))
  const protocol = request && protocolFor(request.method, URL.parse(request.destination)?.pathname ?? '')
  const kept = edited ? [] : (entry.assembled ?? [])
  const parts = [...(protocol ? assemble(protocol, events) : kept), ...picturesIn(events)]
  if (parts.length > 0) return parts
  return [
    events[0]?.data === undefined ? { type: 'text', text } : { type: 'other', name: 'data', json: text },
  ]
}

function picturesIn(events: AnswerEvent[]): Part[] {
  const found = new Map<unknown, unknown>()
  for (const data of objectsOf(events.flatMap((event) => event.data))) {
    if (stringOf(data.type)?.endsWith('partial_image')) continue
    for (const each of [data, ...objectsOf(data.data)]) found.set(each.b64_json, undefined)
    for (const item of [objectOf(data.item), ...objectsOf(data.output)])
      if (item.type === 'image_generation_call') found.set(item.result, undefined)
    for (const { content } of objectsOf(data.candidates))
      for (const { inlineData } of objectsOf(objectOf(content).parts))
        found.set(objectOf(inlineData).data, objectOf(inlineData).mimeType)
  }
  return [...found].flatMap(([base64, type]): Part[] => {
    const mediaType = stringOf(type)
    const kind = mediaType?.startsWith('audio/') ? 'audio' : 'image'
    return typeof base64 === 'string' ? [{ type: 'media', kind, mediaType, base64 }] : []
  })
}
