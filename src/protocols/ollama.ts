// Ollama's own API. What it serves under /v1 is in OpenAI's formats.
import type { Level } from '../key/canonical.ts'
import { fieldText } from '../key/request.ts'
import { posts } from './endpoints.ts'
import { commonProblem, hasItems, judgeReasons, judgeResult } from './judging.ts'
import { PASSAGES, restateLongPrompt } from './long-prompt.ts'
import { type Loose, objectOf, objectsOf, stringOf, sumOf } from './loose.ts'
import { type Protocol, type Refusal, takeWholeCall, type Usage } from './protocol.ts'

const fields: Level = { keep_alive: 'omitted', options: {}, images: 'sealed' }
const REASONS = { whole: ['stop', 'length'], refused: [] }
const LOADS = 'it only loads or unloads a model'

/** Its clients print an object in `error` as "[object Object]". */
export function ollamaErrorBody({ message }: Refusal): string {
  return JSON.stringify({ error: message })
}

const common = { usageAt: [['prompt_eval_count'], ['eval_count']], errorBody: ollamaErrorBody }

export const ollamaChat: Protocol = {
  ...common,
  name: 'ollama-chat',
  matches: posts('/api/chat'),
  request: {
    shape: {
      ...fields,
      messages: {
        images: 'sealed',
        tool_calls: { id: 'call-id', function: {} },
        tool_call_id: 'call-reference',
      },
      tools: { function: {} },
    },
    conversation: 'messages',
    fromModel: (each) => each.tag('role') === 'assistant',
  },
  repeats: 'draw',
  stateful: ({ messages }) => (messages.length === 0 ? LOADS : undefined),
  judge(answer) {
    const last = objectOf(answer.events.findLast(({ data }) => data !== undefined)?.data)
    const problem = commonProblem(answer)
    const verdict = problem ? { problem } : judgeReasons([last.done === true && last.done_reason], REASONS)
    return { ...verdict, usage: usageIn(last), model: stringOf(last.model) }
  },
  ending: ({ data }) => (objectOf(data).done === true ? 'final' : undefined),
  pieces(data, take) {
    const line = objectOf(data)
    const message = objectOf(line.message)
    take('', 'reasoning', line.thinking, ['thinking'])
    take('', 'text', line.response, ['response'])
    take('', 'reasoning', message.thinking, ['message', 'thinking'])
    take('', 'text', message.content, ['message', 'content'])
    for (const call of objectsOf(message.tool_calls)) {
      const { name, arguments: input } = objectOf(call.function)
      takeWholeCall(take, call.id, name, input)
    }
  },
  sealed: ([first, second]) => first === 'image' || first === 'logprobs' || second === 'images',
}

export const ollamaGenerate: Protocol = {
  ...ollamaChat,
  name: 'ollama-generate',
  matches: posts('/api/generate'),
  request: { shape: fields, conversation: PASSAGES },
  restate: restateLongPrompt,
  stateful: (request) =>
    !request.conversation && (fieldText(request, 'prompt') ?? '""') === '""' ? LOADS : undefined,
  // The earlier turns, as tokens.
  continues: (request) => fieldText(request, 'context')?.startsWith('[') === true,
}

export const ollamaEmbeddings: Protocol = {
  ...common,
  name: 'ollama-embeddings',
  matches: posts('/api/embed', '/api/embeddings'),
  request: { shape: fields },
  repeats: 'same',
  judge: judgeResult((data) => hasItems(data.embeddings ?? data.embedding), usageIn),
  sealed: () => true,
}

function usageIn({ prompt_eval_count: input, eval_count: output }: Loose): Usage | undefined {
  return input === undefined && output === undefined
    ? undefined
    : { input: sumOf(input), output: sumOf(output) }
}
