import { fragments } from '../conversation.mjs'
import { floatsOf, json, jsonLines } from './framing.mjs'
import { openaiChat } from './openai-chat.mjs'

const model = 'llama3.2'
const finished = { done: true, done_reason: 'stop', prompt_eval_count: 250, eval_count: 150 }
const line = (fields) => ({ model, created_at: '2027-01-01T00:00:00.000000Z', done: false, ...fields })

const assistant = (content, call) => ({
  role: 'assistant',
  content,
  ...(call && { tool_calls: [{ function: { name: call.name, arguments: call.input } }] }),
})

function request(prompt) {
  const { messages, tools } = openaiChat.request({ ...prompt, image: undefined, history: [] })
  if (prompt.image) messages.at(-1).images = [prompt.image]
  const turns = prompt.history.flatMap(({ text, call, result }) => [
    assistant(text, call),
    { role: 'tool', tool_name: call.name, content: result },
  ])
  return { model, messages: [...messages, ...turns], tools, stream: prompt.stream }
}

export const ollamaChat = {
  route: 'ollama',
  path: () => '/api/chat',
  request,
  whole: ({ text }) => json(line({ message: assistant(text), ...finished })),
  streamed: ({ text, call, textEvents = 148 }) =>
    jsonLines([
      ...fragments(text, textEvents).map((part) => line({ message: assistant(part) })),
      line({ message: assistant('', call) }),
      line({ message: assistant(''), ...finished }),
    ]),
}

export const ollamaEmbeddings = {
  route: 'ollama',
  path: () => '/api/embed',
  request: ({ inputs }) => ({ model: 'nomic-embed-text', input: inputs }),
  whole: ({ vectors }) => json({ model: 'nomic-embed-text', embeddings: vectors.map(floatsOf) }),
}

export const ollamaGenerate = {
  route: 'ollama',
  path: () => '/api/generate',
  request: ({ system, task }) => ({ model, system, prompt: task, stream: false }),
  whole: ({ text }) => json(line({ response: text, ...finished })),
}
