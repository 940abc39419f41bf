// The DeepSeek Harness's `llm/stream`: its request as JSON, and its chunks as one JSON line each.
import { byType, type Level, omit, type Shape } from '../key/canonical.ts'
import { type Json, JsonObject } from '../key/json.ts'
import type { AnswerEvent } from './events.ts'
import { commonProblem, judgeReasons, UNFINISHED } from './judging.ts'
import { numberOf, objectOf, objectsOf } from './loose.ts'
import { commonErrorBody, type ParsedAnswer, type Protocol, type Usage, type Verdict } from './protocol.ts'

const block: Shape = byType((type) => (type === 'tool-call' ? toolCall : otherBlock))
const toolCall: Level = { id: 'call-id' }
const otherBlock: Level = { toolCallId: 'call-reference', content: block, attachment: {} }
const plainMessage: Level = { ...omit('id', 'source'), content: block }

/** Of a message's `source`, only `replayState.blocks` reaches the provider: one item for each content block. */
function message(value: string | JsonObject): Shape {
  const source = memberOf(value, 'source')
  const replayState = memberOf(source, 'replayState')
  const states = memberOf(replayState, 'blocks')
  const content = memberOf(value, 'content')
  if (!Array.isArray(states) || !Array.isArray(content)) return plainMessage
  const signed = new Set(content.filter((_, i) => memberOf(states[i], 'thinkingSignature') !== undefined))
  return {
    id: 'omitted',
    source: only(source, 'replayState', only(replayState, 'blocks', 'sealed')),
    content: (each) => (signed.has(each) ? { text: 'sealed' } : block),
  }
}

function memberOf(value: Json | undefined, name: string): Json | undefined {
  return value instanceof JsonObject ? value.get(name) : undefined
}

function only(value: Json | undefined, name: string, shape: Shape): Level {
  return { ...omit(...(value as JsonObject).names), [name]: shape }
}

export const dsh: Protocol = {
  name: 'dsh',
  matches: () => false,
  request: {
    shape: { messages: message, tools: {}, adapterSettings: {} },
    conversation: 'messages',
    fromModel: (each) => each.tag('role') === 'assistant',
  },
  repeats: 'draw',
  judge,
  // Not `final`: a listener may still throw after the finish, and then the call has failed.
  ending: ({ data }) => (objectOf(data).type === 'finish' ? 'closing' : undefined),
  pieces(data, take) {
    const chunk = objectOf(data)
    const channel = String(chunk.index)
    if (chunk.type === 'text-delta') take(channel, 'text', chunk.text, ['text'])
    if (chunk.type === 'reasoning-delta') take(channel, 'reasoning', chunk.text, ['text'])
    if (chunk.type === 'tool-call-delta') take(channel, 'arguments', chunk.argumentsDelta, ['argumentsDelta'])
    const ended = objectOf(chunk.block)
    if (ended.type !== 'tool-call') return
    take(channel, 'call-id', ended.id)
    take(channel, 'call-name', ended.name)
  },
  sealed: (path, data, events = []) =>
    path[0] === 'replayState' || signedIndexes(events).has(objectOf(data).index),
  usageAt: [['usage']],
  errorBody: commonErrorBody,
}

const signedByAnswer = new WeakMap<readonly AnswerEvent[], Set<unknown>>()

/** The finish holds the signatures, in the order in which the blocks first appeared. */
function signedIndexes(events: readonly AnswerEvent[]): Set<unknown> {
  let signed = signedByAnswer.get(events)
  if (signed) return signed
  const chunks = events.map(({ data }) => objectOf(data))
  const states = objectsOf(objectOf(chunks.findLast((chunk) => chunk.type === 'finish')?.replayState).blocks)
  const indexes = [...new Set(chunks.flatMap((chunk) => numberOf(chunk.index) ?? []))]
  // The host discards a state whose count is wrong.
  const isKept = states.length === indexes.length
  signed = new Set(indexes.filter((_, i) => isKept && states[i]?.thinkingSignature !== undefined))
  signedByAnswer.set(events, signed)
  return signed
}

const REASONS = { whole: ['stop', 'tool-calls', 'max-tokens'], refused: [] }

function judge(answer: ParsedAnswer): Verdict {
  const chunks = answer.events.map(({ data }) => objectOf(data))
  const openBlocks = new Set<unknown>()
  for (const { type, index } of chunks) {
    if (type === 'block-end') openBlocks.delete(index)
    else if (index !== undefined) openBlocks.add(index)
  }
  const finish = chunks.findIndex((chunk) => chunk.type === 'finish')
  const reason = finish === chunks.length - 1 ? objectOf(chunks[finish]?.reason).kind : undefined
  const problem =
    commonProblem(answer) ??
    judgeReasons([reason], REASONS).problem ??
    (openBlocks.size > 0 ? UNFINISHED : undefined)
  return { problem, usage: usageOf(chunks.find((chunk) => chunk.type === 'usage')?.usage) }
}

/** The host's `inputTokens` leaves out the cached ones. */
export function usageOf(value: unknown): Usage | undefined {
  if (!value) return undefined
  const usage = objectOf(value)
  const cacheRead = numberOf(usage.cacheReadTokens)
  const cacheWrite = numberOf(usage.cacheWriteTokens)
  const input = (numberOf(usage.inputTokens) ?? 0) + (cacheRead ?? 0) + (cacheWrite ?? 0)
  const output = numberOf(usage.outputTokens) ?? 0
  return { input, output, cacheRead, cacheWrite, reasoning: numberOf(usage.reasoningTokens) }
}
