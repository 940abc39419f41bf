import { byType, type Level, type Shape } from '../key/canonical.ts'
import type { RequestFormat } from '../key/reader.ts'
import { fieldText } from '../key/request.ts'
import { advise } from './advice.ts'
import { modelInPath, postsTo } from './endpoints.ts'
import { eventEnds } from './events.ts'
import { commonProblem, judgeReasons, judgeResult, UNFINISHED } from './judging.ts'
import { indexOf, type Loose, numberOf, objectOf, objectsOf, stringOf, sumOf } from './loose.ts'
import {
  commonErrorBody,
  type ParsedAnswer,
  type Path,
  type PieceSink,
  type Protocol,
  type Usage,
  type Verdict,
} from './protocol.ts'

const SIGNED_BLOCK = /^(?:thinking|redacted_thinking|compaction|signature)(?:_delta)?$/

const block: Shape = byType((type) => {
  if (SIGNED_BLOCK.test(type)) return signedBlock
  return type.endsWith('tool_use') ? toolUse : otherBlock
})
const encrypted: Level = {
  encrypted_content: 'sealed',
  encrypted_index: 'sealed',
  encrypted_stdout: 'sealed',
}
const signedBlock: Level = {
  ...encrypted,
  thinking: 'sealed',
  signature: 'sealed',
  data: 'sealed',
  content: 'sealed',
}
const toolUse: Level = { id: 'call-id', cache_control: {}, caller: { tool_id: 'call-reference' } }
const otherBlock: Level = {
  ...encrypted,
  tool_use_id: 'call-reference',
  content: block,
  citations: encrypted,
  source: byType((type): Level => (type === 'base64' ? { data: 'sealed' } : {})),
  cache_control: {},
}

const anthropicRequest: RequestFormat = {
  shape: {
    metadata: 'omitted',
    messages: { content: block },
    system: block,
    tools: { cache_control: {} },
    tool_choice: {},
    thinking: {},
    thread: {},
    container: {},
    cache_control: {},
    output_config: { format: {} },
    mcp_servers: { authorization_token: 'secret' },
  },
  conversation: 'messages',
  fromModel: (message) => message.tag('role') === 'assistant',
}

const REASONS = {
  whole: [
    'end_turn',
    'max_tokens',
    'stop_sequence',
    'tool_use',
    'pause_turn',
    'compaction',
    'model_context_window_exceeded',
  ],
  refused: ['refusal'],
}

export const anthropicMessages: Protocol = {
  name: 'anthropic-messages',
  matches: postsTo(/\/v1\/messages$|\/publishers\/anthropic\/models\/[^/]+:(?:rawPredict|streamRawPredict)$/),
  request: anthropicRequest,
  repeats: 'draw',
  stateful(request) {
    const container: unknown = JSON.parse(fieldText(request, 'container') ?? 'null')
    return stringOf(container) || objectOf(container).id ? 'it reuses a container' : undefined
  },
  continues: (request) => fieldText(request, 'thread')?.includes('"previous_message_id"') === true,
  modelOf: modelInPath,
  judge,
  ending({ data }) {
    const { type } = objectOf(data)
    return type === 'message_stop' ? 'final' : type === 'message_delta' ? 'closing' : undefined
  },
  pieces(data, take) {
    const event = objectOf(data)
    const channel = `${indexOf(event, 0)}`
    if (event.type === 'content_block_delta') blockPieces(objectOf(event.delta), channel, ['delta'], take)
    if (event.content_block) blockPieces(objectOf(event.content_block), channel, ['content_block'], take)
    objectsOf(event.content).forEach((each, i) => blockPieces(each, `${i}`, ['content', i], take))
  },
  sealed(path, data) {
    let holder = objectOf(data)
    for (const step of path) {
      // A tool's input is the model's own JSON, whatever its members are called.
      if (step === 'input') return false
      if (String(step).startsWith('encrypted_') || holder.type === 'base64') return true
      if (SIGNED_BLOCK.test(stringOf(holder.type) ?? '')) return true
      holder = objectOf(holder[step])
    }
    return false
  },
  usageAt: [['usage'], ['message', 'usage']],
  errorBody: commonErrorBody,
  advise,
}

export const anthropicTokenCount: Protocol = {
  name: 'anthropic-token-count',
  matches: postsTo(/\/v1\/messages\/count_tokens$|\/publishers\/anthropic\/models\/count-tokens:rawPredict$/),
  request: anthropicRequest,
  repeats: 'same',
  judge: judgeResult((data) => typeof data.input_tokens === 'number'),
  errorBody: commonErrorBody,
  advise,
}

function blockPieces(from: Loose, channel: string, at: Path, take: PieceSink): void {
  take(channel, 'reasoning', from.thinking, [...at, 'thinking'])
  take(channel, 'text', from.text, [...at, 'text'])
  take(channel, 'arguments', from.partial_json, [...at, 'partial_json'])
  if (!stringOf(from.type)?.endsWith('tool_use')) return
  take(channel, 'call-id', from.id)
  take(channel, 'call-name', from.name)
  if (Object.keys(objectOf(from.input)).length > 0) take(channel, 'arguments', JSON.stringify(from.input))
}

function judge(answer: ParsedAnswer): Verdict {
  const openBlocks = new Set<unknown>()
  const usage: Loose = {}
  let reason: unknown
  let model: string | undefined
  let started = answer.framing === 'whole'
  let stopped = answer.framing === 'whole'
  for (const { data, text } of answer.events) {
    const event = objectOf(data)
    const message = event.type === 'message_start' ? objectOf(event.message) : event
    model ??= stringOf(message.model)
    reason = objectOf(event.delta).stop_reason ?? message.stop_reason ?? reason
    // Later counts replace earlier ones, except where they are null.
    for (const [name, count] of Object.entries(objectOf(message.usage))) usage[name] = count ?? usage[name]
    if (event.type === 'content_block_start') openBlocks.add(event.index)
    if (event.type === 'content_block_stop') openBlocks.delete(event.index)
    if (event.type === 'message_start') started = true
    // Anthropic's SDKs drop an event that no blank line ends.
    if (event.type === 'message_stop') stopped = started && eventEnds(text, 'sse').length > 0
  }
  const problem = commonProblem(answer) ?? (stopped && openBlocks.size === 0 ? undefined : UNFINISHED)
  return { ...(problem ? { problem } : judgeReasons([reason], REASONS)), usage: usageOf(usage), model }
}

function usageOf(usage: Loose): Usage | undefined {
  if (Object.keys(usage).length === 0) return undefined
  const cacheRead = numberOf(usage.cache_read_input_tokens)
  const cacheWrite = numberOf(usage.cache_creation_input_tokens)
  const input = sumOf(usage.input_tokens, cacheRead, cacheWrite)
  return { input, output: sumOf(usage.output_tokens), cacheRead, cacheWrite }
}
