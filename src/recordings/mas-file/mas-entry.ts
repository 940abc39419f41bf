// Translates between MAS's entries and chat completions.
import { assemble } from '../../protocols/assemble.ts'
import { framingOf, parseEvent, splitEvents } from '../../protocols/events.ts'
import { type Loose, objectOf, objectsOf, stringOf } from '../../protocols/loose.ts'
import { usageOf } from '../../protocols/openai.ts'
import { openaiChat } from '../../protocols/openai-chat.ts'
import type { Protocol } from '../../protocols/protocol.ts'
import { checksumOf, contentOf, DamagedEntry, type Entry } from '../entry.ts'
import { itemsOf, membersOf, pythonJson } from './json-text.ts'
import { pythonTrim } from './preview.ts'

interface ToolCall {
  name: string
  /** JSON text. */
  arguments: string
}

interface Reply {
  text: string
  calls: ToolCall[]
  usage: Loose | undefined
  finishReason: string
}

/** What a request asks of its answer's form. */
export interface Form {
  model: string | undefined
  stream: boolean
  streamUsage: boolean
}

function callOf(holder: string | undefined, nameMember: string, argumentsMember: string): ToolCall[] {
  const members = membersOf(holder)
  const name = stringOf(JSON.parse(members.get(nameMember) ?? 'null'))
  if (!name?.trim()) return []
  const written = members.get(argumentsMember) ?? 'null'
  if (written.startsWith('"')) return [{ name, arguments: (JSON.parse(written) as string) || '{}' }]
  return [{ name, arguments: written === 'null' ? '{}' : pythonJson(written) }]
}

function callsIn(text: string, entry: Loose): ToolCall[] {
  const rows = (member: string): string[] =>
    Array.isArray(entry[member]) ? itemsOf(membersOf(text).get(member) as string) : []
  if (entry.next_step === 'PARALLEL_TOOL_CALLS') {
    return rows('parallel_tools').flatMap((row) => callOf(row, 'tool_name', 'tool_arguments'))
  }
  if (entry.tool_name)
    return entry.next_step === 'TOOL_CALL' ? callOf(text, 'tool_name', 'tool_arguments') : []
  return rows('tool_calls').flatMap((row) => callOf(membersOf(row).get('function'), 'name', 'arguments'))
}

function replyOf(text: string, place: string): Reply {
  const value: unknown = JSON.parse(text)
  if (!/^["{]/.test(text)) throw new DamagedEntry(place, 'it is neither text nor an object')
  const entry = typeof value === 'string' ? { text: value } : objectOf(value)
  const calls = callsIn(text, entry)
  if (calls.length === 0 && stringOf(entry.next_step)?.includes('TOOL_CALL')) {
    throw new DamagedEntry(place, 'it is a tool call that names no tool')
  }
  const usage = objectOf(entry.usage)
  return {
    text: stringOf(entry.text) ?? stringOf(entry.content) ?? '',
    calls,
    usage: Object.keys(usage).length > 0 ? usage : undefined,
    finishReason: calls.length > 0 ? 'tool_calls' : (stringOf(entry.finish_reason) ?? 'stop'),
  }
}

/** MAS keeps no time, and a replay must be the same every time. Some clients take 0 for "missing". */
const CREATED = 1

function answerOf({ text, calls, usage, finishReason }: Reply, key: string, form: Form): Entry['answer'] {
  const head = (object: string): Loose => ({
    id: `chatcmpl-${key.slice(0, 24)}`,
    object,
    created: CREATED,
    model: form.model ?? '',
  })
  const toolCalls = calls.map((call, i) => ({
    id: `call_${key.slice(0, 20)}_${i}`,
    type: 'function',
    function: call,
  }))
  const content = calls.length > 0 && text === '' ? null : text
  if (!form.stream) {
    const message = { role: 'assistant', content, tool_calls: calls.length > 0 ? toolCalls : undefined }
    const choices = [{ index: 0, message, finish_reason: finishReason }]
    return { text: JSON.stringify({ ...head('chat.completion'), choices, usage }) }
  }
  const delta = (fields: Loose, reason: string | null = null): Loose => ({
    choices: [{ index: 0, delta: fields, finish_reason: reason }],
  })
  const chunks = [
    delta({ role: 'assistant' }),
    ...(content === null ? [] : [delta({ content })]),
    ...toolCalls.map((call, index) => delta({ tool_calls: [{ index, ...call }] })),
    delta({}, finishReason),
    ...(form.streamUsage && usage ? [{ choices: [], usage }] : []),
  ]
  const payloads = chunks.map((chunk) => JSON.stringify({ ...head('chat.completion.chunk'), ...chunk }))
  return { events: [...payloads, '[DONE]'].map((payload) => `data: ${payload}\n\n`) }
}

/** `text` is the JSON that MAS wrote under `key`. */
export function fromMasEntry(
  text: string,
  key: string,
  form: Form,
  file: { path: string; modified: number },
): Entry {
  const reply = replyOf(text, `${key} in ${file.path}`)
  const answer = answerOf(reply, key, form)
  return {
    protocol: openaiChat.name,
    key,
    draw: 0,
    recordedAt: new Date(file.modified).toISOString(),
    model: form.model,
    status: 200,
    contentType: form.stream ? 'text/event-stream' : 'application/json',
    usage: reply.usage && usageOf(reply.usage),
    timing: { firstByteMs: 0, totalMs: 0 },
    assembled: [
      ...(reply.text ? [{ type: 'text', text: reply.text } as const] : []),
      ...reply.calls.map((call) => ({ type: 'tool-call', ...call }) as const),
    ],
    answer,
    checksum: checksumOf(contentOf(answer)),
    foreign: true,
  }
}

const firstChoiceOnly: Protocol = {
  ...openaiChat,
  pieces: (data, take) =>
    openaiChat.pieces?.(data, (channel, ...piece) => {
      if (/^0($| call)/.test(channel)) take(channel, ...piece)
    }),
}

function argumentsJson(text: string): string {
  if (text.trim() === '') return '{}'
  return parseEvent(text, 'whole').data && text.trimStart().startsWith('{')
    ? text
    : JSON.stringify({ raw: text })
}

/** The members that MAS would have stored for this chat completion, each as JSON text. */
export function toMasEntry({
  answer,
  contentType,
}: Pick<Entry, 'answer' | 'contentType'>): [string, string][] {
  const framing = framingOf(contentType)
  const events = splitEvents(contentOf(answer).toString(), framing).map((text) => parseEvent(text, framing))
  const parts = assemble(firstChoiceOnly, events)
  const calls = parts.flatMap((part): [string, string][][] =>
    part.type === 'tool-call'
      ? [
          [
            ['tool_name', JSON.stringify(part.name ?? '')],
            ['tool_arguments', argumentsJson(part.arguments)],
          ],
        ]
      : [],
  )
  const text = calls.length > 0 ? '' : parts.map((part) => (part.type === 'text' ? part.text : '')).join('')
  const withUsage = events.findLast(({ data }) => objectOf(data).usage)
  const last = events
    .flatMap(({ data }) => objectsOf(objectOf(data).choices))
    .findLast((choice) => !choice.index && choice.finish_reason)
  const rows = calls.map((call) => `{${call.map(([name, value]) => `"${name}":${value}`).join(',')}}`)
  return [
    ['next_step', `"${['STOP', 'TOOL_CALL'][calls.length] ?? 'PARALLEL_TOOL_CALLS'}"`],
    ['text', JSON.stringify(pythonTrim(text))],
    ['usage', membersOf(withUsage?.payload).get('usage') ?? '{}'],
    ['finish_reason', JSON.stringify(last?.finish_reason ?? '')],
    ...(calls.length > 1
      ? [['parallel_tools', `[${rows.join(',')}]`] as [string, string]]
      : (calls[0] ?? [])),
  ]
}
