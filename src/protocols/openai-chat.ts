// Chat completions, and the older completions, whose choices have the same form.
import type { Level } from '../key/canonical.ts'
import { fieldText, type KeyedRequest } from '../key/request.ts'
import { advise } from './advice.ts'
import { posts } from './endpoints.ts'
import type { AnswerEvent } from './events.ts'
import { commonProblem, HOLDS_ERROR, judgeReasons, UNFINISHED } from './judging.ts'
import { PASSAGES, restateLongPrompt } from './long-prompt.ts'
import { indexOf, type Loose, objectOf, objectsOf, stringOf } from './loose.ts'
import { MCP_SECRETS, OPENAI_FIELDS, sealedIfDataUrl, usageIn } from './openai.ts'
import {
  commonErrorBody,
  type ParsedAnswer,
  type Path,
  type PieceSink,
  type Protocol,
  type Usage,
  type Verdict,
} from './protocol.ts'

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
  provider_specific_fields: { reasoning_details: 'sealed', thinking_blocks: 'sealed' },
  extra_content: 'sealed',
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
  matches: posts('/chat/completions'),
  request: {
    shape: {
      ...OPENAI_FIELDS,
      messages: message,
      tools: { ...MCP_SECRETS, function: {}, custom: {} },
      functions: {},
      tool_choice: {},
      stream_options: {},
      response_format: { json_schema: {} },
      data_sources: {
        parameters: { authentication: 'secret', embedding_dependency: { authentication: 'secret' } },
      },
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
      const channel = `${indexOf(choice, position)}`
      if (choice[member])
        messagePieces(objectOf(choice[member]), channel, ['choices', position, member], take)
      else take(channel, 'text', choice.text, ['choices', position, 'text'])
    })
  },
  sealed: (path) => path.some((step) => SEALED.has(step as string)),
  usageAt: [['usage'], ['x_groq', 'usage']],
  errorBody: commonErrorBody,
  advise,
}

export const openaiCompletions: Protocol = {
  ...openaiChat,
  name: 'openai-completions',
  matches: posts('/completions'),
  request: { shape: { ...OPENAI_FIELDS, stream_options: {} }, conversation: PASSAGES },
  restate: restateLongPrompt,
}

function messagePieces(from: Loose, choice: string, at: Path, take: PieceSink): void {
  if (from.reasoning_content) take(choice, 'reasoning', from.reasoning_content, [...at, 'reasoning_content'])
  if (from.reasoning) take(`${choice} reasoning`, 'reasoning', from.reasoning, [...at, 'reasoning'])
  if (from.refusal) take(`${choice} refusal`, 'text', from.refusal, [...at, 'refusal'])
  if (from.content) take(choice, 'text', from.content, [...at, 'content'])
  objectsOf(from.content).forEach((part, i) => {
    take(choice, 'text', part.text, [...at, 'content', i, 'text'])
    // Mistral's reasoning.
    objectsOf(part.thinking).forEach(({ text }, j) =>
      take(choice, 'reasoning', text, [...at, 'content', i, 'thinking', j, 'text']),
    )
  })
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

function endingOfChoices({ payload, data }: AnswerEvent): 'closing' | 'final' | undefined {
  if (payload === '[DONE]') return 'final'
  return objectsOf(objectOf(data).choices).some((choice) => choice.finish_reason) ? 'closing' : undefined
}

function judgeChoices(answer: ParsedAnswer, request: KeyedRequest | undefined): Verdict {
  const reasons = new Map<number, unknown>()
  let problem = commonProblem(answer)
  let usage: Usage | undefined
  let model: string | undefined
  for (const event of answer.events) {
    const data = objectOf(event.data)
    const groq = objectOf(data.x_groq)
    model ??= stringOf(data.model)
    usage = usageIn(data) ?? usageIn(groq) ?? usage
    if (groq.error) problem ??= HOLDS_ERROR
    objectsOf(data.choices).forEach((choice, position) => {
      if (choice.error) problem ??= HOLDS_ERROR
      const index = indexOf(choice, position)
      reasons.set(index, choice.finish_reason || reasons.get(index))
    })
  }
  // Only a stream that just stops can be short of choices; some servers ignore `n`.
  const closed = answer.framing === 'whole' || answer.events.some((event) => event.payload === '[DONE]')
  if (!closed && request && reasons.size < choicesAskedFor(request)) problem ??= UNFINISHED
  return { ...(problem ? { problem } : judgeReasons([...reasons.values()], REASONS)), usage, model }
}

function choicesAskedFor(request: KeyedRequest): number {
  const prompt = fieldText(request, 'prompt')
  // A list of numbers is one prompt, given as tokens.
  const prompts = prompt && /^\[["[]/.test(prompt) ? (JSON.parse(prompt) as unknown[]).length : 1
  return prompts * (Number(fieldText(request, 'n')) || 1)
}
