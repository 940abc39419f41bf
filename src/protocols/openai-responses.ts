import { byType, type Level, type Shape } from '../key/canonical.ts'
import type { JsonObject } from '../key/json.ts'
import { fieldText, type KeyedRequest } from '../key/request.ts'
import { advise } from './advice.ts'
import { posts } from './endpoints.ts'
import { commonProblem, HOLDS_ERROR, hasItems, judgeReasons, judgeResult, UNFINISHED } from './judging.ts'
import { type Loose, objectOf, objectsOf, stringOf } from './loose.ts'
import { MCP_SECRETS, OPENAI_FIELDS, sealedIfDataUrl, usageIn } from './openai.ts'
import {
  commonErrorBody,
  type ParsedAnswer,
  type Path,
  type PieceKind,
  type PieceSink,
  type Protocol,
  type Verdict,
} from './protocol.ts'

const sandbox: Level = { network_policy: { domain_secrets: { value: 'secret' } } }
const tool: Level = { ...MCP_SECRETS, container: sandbox, environment: sandbox, format: {}, tools: {} }
const part: Level = { image_url: sealedIfDataUrl, file_data: 'sealed', encrypted_content: 'sealed' }

const anyItem: Level = {
  call_id: 'call-id',
  caller: { caller_id: 'call-reference' },
  content: part,
  output: part,
  tools: tool,
  encrypted_content: 'sealed',
}
const output: Level = { ...anyItem, call_id: 'call-reference' }
const inlineItem: Level = { ...anyItem, id: 'omitted' }
const inlineOutput: Level = { ...output, id: 'omitted' }
const SPECIAL_ITEMS = new Map<string, Level>([
  ['reasoning', { ...anyItem, summary: { text: 'sealed' }, content: { text: 'sealed' } }],
  ['image_generation_call', { ...anyItem, result: 'sealed' }],
  ['local_shell_call_output', { ...output, id: 'call-reference' }],
])
/** For each type of item, the member that holds all of its content. A message need not name its type. */
const CONTENT_MEMBERS = new Map([
  ['', 'content'],
  ['message', 'content'],
  ['function_call', 'arguments'],
  ['custom_tool_call', 'input'],
])

/** Agents mint ids for the items that they spell out. Any other id may stand for stored content. */
const item: Shape = byType((type, value) => {
  const special = SPECIAL_ITEMS.get(type)
  if (special) return special
  if (type.endsWith('_output')) return holds(value, 'output') ? inlineOutput : output
  return holds(value, CONTENT_MEMBERS.get(type)) ? inlineItem : anyItem
})

function holds(value: JsonObject, member: string | undefined): boolean {
  return member !== undefined && (value.get(member) ?? 'null') !== 'null'
}

/** What the three endpoints share. */
const common = {
  request: {
    shape: {
      ...OPENAI_FIELDS,
      input: item,
      tools: tool,
      tool_choice: {},
      reasoning: {},
      text: { format: {} },
      prompt: {},
      stream_options: {},
    },
    conversation: 'input',
    fromModel: (each: JsonObject) =>
      each.tag('role') === 'assistant' || /^reasoning$|_call$/.test(each.tag('type') ?? ''),
  },
  stateful(request: KeyedRequest): string | undefined {
    if (isSet(request, 'conversation')) return 'it uses a stored conversation'
    if (fieldText(request, 'background') === 'true') return 'it starts a background job'
    return reusesContainer(fieldText(request, 'tools')) ? 'it reuses a container' : undefined
  },
  continues: (request: KeyedRequest): boolean => isSet(request, 'previous_response_id'),
  errorBody: commonErrorBody,
  advise,
}

function isSet(request: KeyedRequest, name: string): boolean {
  return (fieldText(request, name) ?? 'null') !== 'null'
}

function reusesContainer(tools: string | undefined): boolean {
  if (!tools?.includes('"container')) return false
  return objectsOf(JSON.parse(tools)).some(
    (each) => typeof each.container === 'string' || objectOf(each.environment).type === 'container_reference',
  )
}

const ENDINGS = new Map<unknown, string>([
  ['response.completed', 'completed'],
  ['response.incomplete', 'incomplete'],
  ['response.failed', 'failed'],
])
const REASONS = { whole: ['completed', 'max_output_tokens', 'max_messages'], refused: ['content_filter'] }
const SEALED_TYPE = /^(?:reasoning|compaction|response\.reasoning.*|response\.audio\.delta)$/
const SEALED_MEMBERS = new Set<unknown>(['encrypted_content', 'partial_image_b64', 'logprobs'])

export const openaiResponses: Protocol = {
  ...common,
  name: 'openai-responses',
  matches: posts('/responses'),
  repeats: 'draw',
  judge,
  ending: ({ data }) => (ENDINGS.has(objectOf(data).type) ? 'final' : undefined),
  // A stream repeats each string whole in later events. Those copies are rebound one by one.
  pieces(data, take) {
    const event = objectOf(data)
    const channel = JSON.stringify(event.output_index ?? event.item_id ?? objectOf(event.item).id ?? 0)
    if (event.delta) deltaPieces(event, channel, take)
    else if (event.item) callPieces(objectOf(event.item), channel, take)
    else if (!event.type) objectsOf(event.output).forEach((each, i) => itemPieces(each, i, take))
  },
  sealed(path, data) {
    let holder = objectOf(data)
    for (const step of path) {
      if (SEALED_MEMBERS.has(step) || SEALED_TYPE.test(stringOf(holder.type) ?? '')) return true
      if (step === 'result' && holder.type === 'image_generation_call') return true
      holder = objectOf(holder[step])
    }
    return false
  },
  usageAt: [['usage'], ['response', 'usage']],
}

export const openaiCompaction: Protocol = {
  ...openaiResponses,
  name: 'openai-compaction',
  matches: posts('/responses/compact'),
  judge: judgeResult((data) => hasItems(data.output), usageIn),
}

export const openaiTokenCount: Protocol = {
  ...common,
  name: 'openai-token-count',
  matches: posts('/responses/input_tokens'),
  repeats: 'same',
  judge: judgeResult((data) => typeof data.input_tokens === 'number'),
}

function deltaPieces(event: Loose, position: string, take: PieceSink): void {
  const type = stringOf(event.type) ?? ''
  if (type === 'response.audio.delta') return
  const index = event.content_index ?? event.summary_index ?? event.command_index
  const kind = kindOf(type)
  const isWholeCall = index === undefined && (kind === 'arguments' || kind === 'input')
  const channel = isWholeCall ? position : `${position} ${type} ${JSON.stringify(index)}`
  take(channel, kind, event.delta, ['delta'])
  // A hosted shell's output.
  for (const [name, text] of Object.entries(objectOf(event.delta)))
    take(`${channel} ${name}`, 'text', text, ['delta', name])
}

function kindOf(type: string): PieceKind {
  if (type.endsWith('_arguments.delta')) return 'arguments'
  if (type.startsWith('response.reasoning')) return 'reasoning'
  return type.includes('_call') ? 'input' : 'text'
}

function callPieces(from: Loose, channel: string, take: PieceSink): void {
  if (stringOf(from.type)?.endsWith('_output')) return
  take(channel, 'call-id', from.call_id)
  take(channel, 'call-name', from.name)
}

function itemPieces(from: Loose, position: number, take: PieceSink): void {
  const at: Path = ['output', position]
  const kind = from.type === 'reasoning' ? 'reasoning' : 'text'
  for (const list of ['summary', 'content']) {
    objectsOf(from[list]).forEach((each, i) => {
      const member = each.refusal ? 'refusal' : 'text'
      take(`${position} ${list} ${i}`, kind, each[member], [...at, list, i, member])
    })
  }
  callPieces(from, `${position}`, take)
  take(`${position}`, 'arguments', from.arguments, [...at, 'arguments'])
  take(`${position}`, 'input', from.input, [...at, 'input'])
}

function judge(answer: ParsedAnswer): Verdict {
  const events = answer.events.map(({ data }) => objectOf(data))
  const ending = events.find(({ type }) => ENDINGS.has(type))
  const response = objectOf(answer.framing === 'whole' ? events[0] : ending?.response)
  const status = response.status ?? ENDINGS.get(ending?.type)
  const reason = status === 'incomplete' ? objectOf(response.incomplete_details).reason : status
  const problem =
    commonProblem(answer) ??
    (response.error ? HOLDS_ERROR : ending || Array.isArray(response.output) ? undefined : UNFINISHED)
  const verdict = problem ? { problem } : judgeReasons([reason], REASONS)
  return { ...verdict, usage: usageIn(response), model: stringOf(response.model) }
}
