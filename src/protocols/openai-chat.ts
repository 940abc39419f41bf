import { type Level, omit, type ShapeChoice } from '../key/canonical.ts'
import { fieldText, type KeyedRequest } from '../key/request.ts'
import type { AnswerEvent } from './events.ts'
import { commonProblem, judgeReasons, UNFINISHED } from './judging.ts'
import { indexOf, type Loose, numberOf, objectOf, objectsOf, stringOf } from './loose.ts'
import {
  commonErrorBody,
  type ParsedAnswer,
  type Path,
  type PieceSink,
  type Protocol,
  type Usage,
  type Verdict,
} from './protocol.ts'

export const OPENAI_OMITTED = omit(
  'user',
  'safety_identifier',
  'metadata',
  'prompt_cache_key',
  'prompt_cache_retention',
  'client_metadata',
)

export const sealedIfDataUrl: ShapeChoice = (value) =>
  typeof value === 'string' && value.startsWith('"data:') ? 'sealed' : undefined

const contentPart: Level = {
  image_url: { url: sealedIfDataUrl },
  input_audio: { data: 'sealed' },
  file: { file_data: 'sealed' },
}

const message: Level = {
  content: contentPart,
  tool_calls: { id: 'call-id', function: {}, custom: {}, extra_content: 'sealed' },
  tool_call_id: 'call-reference',
  function_call: {},
  reasoning_details: 'sealed',
  thinking_blocks: 'sealed',
}

const REASONS = {
  whole: ['stop', 'length', 'tool_calls', 'function_call', 'eos', 'model_length'],
  refused: ['content_filter'],
}
const SEALED = new Set([
  'reasoning_details',
  'thinking_blocks',
  'extra_content',
  'audio',
  'images',
  'logprobs',
])

export const openaiChat: Protocol = {
  name: 'openai-chat',
  matches: (method, path) => method === 'POST' && path.endsWith('/chat/completions'),
  request: {
    shape: {
      ...OPENAI_OMITTED,
      messages: message,
      tools: { function: {}, custom: {} },
      functions: {},
      tool_choice: {},
      stream_options: {},
      response_format: { json_schema: {} },
      data_sources: { parameters: { authentication: 'secret' } },
    },
    conversation: 'messages',
    fromModel: (each) => each.tag('role') === 'assistant',
  },
  repeats: 'draw',
  stateful: (request) => (fieldText(request, 'deferred') === 'true' ? 'it starts a deferred job' : undefined),
  judge: judgeChoices,
  ending: endingOfChoices,
  pieces(data, take) {
    objectsOf(objectOf(data).choices).forEach((choice, position) => {
      const member = choice.delta ? 'delta' : 'message'
      messagePieces(
        objectOf(choice[member]),
        `${indexOf(choice, position)}`,
        ['choices', position, member],
        take,
      )
    })
  },
  sealed: (path) => path.some((step) => SEALED.has(step as string)),
  usageAt: [['usage'], ['x_groq', 'usage']],
  errorBody: commonErrorBody,
}

function messagePieces(from: Loose, choice: string, at: Path, take: PieceSink): void {
  if (from.reasoning_content) take(choice, 'reasoning', from.reasoning_content, [...at, 'reasoning_content'])
  if (from.reasoning) take(`${choice} reasoning`, 'reasoning', from.reasoning, [...at, 'reasoning'])
  if (from.refusal) take(`${choice} refusal`, 'text', from.refusal, [...at, 'refusal'])
  if (from.content) take(choice, 'text', from.content, [...at, 'content'])
  objectsOf(from.content).forEach((part, i) => take(choice, 'text', part.text, [...at, 'content', i, 'text']))
  if (from.function_call)
    callPieces(objectOf(from.function_call), `${choice} call`, [...at, 'function_call'], take)
  objectsOf(from.tool_calls).forEach((call, position) => {
    const channel = `${choice} call ${indexOf(call, position)}`
    const member = call.custom ? 'custom' : 'function'
    take(channel, 'call-id', call.id)
    callPieces(objectOf(call[member]), channel, [...at, 'tool_calls', position, member], take)
  })
}

function callPieces(call: Loose, channel: string, at: Path, take: PieceSink): void {
  take(channel, 'call-name', call.name)
  take(channel, 'arguments', call.arguments, [...at, 'arguments'])
  take(channel, 'input', call.input, [...at, 'input'])
}

export function endingOfChoices({ payload, data }: AnswerEvent): 'closing' | 'final' | undefined {
  if (payload === '[DONE]') return 'final'
  return objectsOf(objectOf(data).choices).some((choice) => choice.finish_reason) ? 'closing' : undefined
}

export function judgeChoices(answer: ParsedAnswer, request: KeyedRequest | undefined): Verdict {
  const reasons = new Map<number, unknown>()
  let problem = commonProblem(answer)
  let usage: Usage | undefined
  let model: string | undefined
  for (const event of answer.events) {
    const data = objectOf(event.data)
    const groq = objectOf(data.x_groq)
    model ??= stringOf(data.model)
    if (data.usage ?? groq.usage) usage = usageOf(objectOf(data.usage ?? groq.usage))
    if (groq.error) problem ??= 'it holds an error'
    objectsOf(data.choices).forEach((choice, position) => {
      if (choice.error) problem ??= 'it holds an error'
      const index = indexOf(choice, position)
      reasons.set(index, choice.finish_reason || reasons.get(index))
    })
  }
  // Only a stream that just stops can be short of choices; some servers ignore `n`.
  const closed = answer.framing === 'whole' || answer.events.some((event) => event.payload === '[DONE]')
  if (!closed && request && reasons.size < Number(fieldText(request, 'n'))) problem ??= UNFINISHED
  return { ...(problem ? { problem } : judgeReasons([...reasons.values()], REASONS)), usage, model }
}

export function usageOf(usage: Loose): Usage {
  return {
    input: numberOf(usage.prompt_tokens) ?? 0,
    output: numberOf(usage.completion_tokens) ?? 0,
    cacheRead: numberOf(objectOf(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens),
    reasoning: numberOf(objectOf(usage.completion_tokens_details).reasoning_tokens),
  }
}
