// Calls as DSH's agent loop makes them: the frozen messages are the same objects at each step, while the list
// that holds them, the tools and the system prompt are new. A request holds an image only by reference.
import { randomUUID } from 'node:crypto'
import { codingSession, fragments } from './conversation.mjs'
import { Random } from './random.mjs'

const ROUTE = { provider: 'deepseek', model: 'deepseek-chat' }

/** Each request repeats the history, so a conversation's bytes grow as the square of its turns. */
const session = (size) => codingSession(new Random(2), Math.round(200 * Math.sqrt(size)), process.cwd())

/** Each takes a `size`, 1 in full, and gives conversations that run at once. They name the working directory. */
export const DSH_SHAPES = {
  agent: { about: '200 turns', conversations: (size) => [callsOf(session(size))] },
  interleaved: {
    about: '64 conversations of 20 turns at once',
    conversations(size) {
      const random = new Random(4)
      const sessions = Array.from({ length: Math.round(64 * size) }, () =>
        codingSession(random, 20, process.cwd()),
      )
      return sessions.map((exchanges) => callsOf(exchanges, { setting: sessions[0][0].prompt }))
    },
  },
  compacted: {
    about: '200 turns, with a summary in place of the history from midway',
    conversations(size) {
      const exchanges = session(size)
      return [callsOf(exchanges, { compactAt: Math.floor(exchanges.length / 2) })]
    },
  },
  'long-streams': {
    about: 'three answers of 100,000 chunks each',
    conversations(size) {
      const random = new Random(7)
      const textEvents = Math.round(100_000 * size)
      const exchanges = codingSession(random, 3, process.cwd())
      for (const { reply } of exchanges)
        Object.assign(reply, { text: random.text(textEvents * 4), textEvents })
      return [callsOf(exchanges)]
    },
  },
}

function callsOf(exchanges, { setting = exchanges[0].prompt, compactAt } = {}) {
  const { signal } = new AbortController()
  const sessionId = randomUUID()
  const declared = setting.tools.map(({ schema, ...tool }) => ({ ...tool, parameters: schema }))
  let history = [fromUser(exchanges[0].prompt.task)]
  return exchanges.map(({ reply }, turn) => {
    if (turn === compactAt) history = [fromUser(new Random(5).text(4000)), ...history.slice(-6)]
    const { system, tools } = frozen(structuredClone({ system: setting.system, tools: declared }))
    const messages = Object.freeze([...history])
    const { id, name, input } = reply.call
    const blocks = [text(reply.text), { type: 'tool-call', id, name, arguments: JSON.stringify(input) }]
    const result = { type: 'tool-result', toolCallId: id, content: [text(reply.result)] }
    history.push(
      message('assistant', blocks, { kind: 'model', ...ROUTE }),
      message('user', [result], { kind: 'tool', callId: id }),
    )
    const request = Object.freeze({ ...ROUTE, messages, system, tools, sessionId, signal })
    return { request, blocks, textEvents: reply.textEvents }
  })
}

/** The adapter's answer to a call: 150 chunks, unless it has more `textEvents`. */
export function chunksOf({ blocks: [said, call], textEvents = 100 }) {
  const { id, name } = call
  return [
    { type: 'block-start', index: 0, blockType: 'text' },
    ...fragments(said.text, textEvents).map((text) => ({ type: 'text-delta', index: 0, text })),
    { type: 'block-start', index: 1, blockType: 'tool-call' },
    ...fragments(call.arguments, 44).map((argumentsDelta) => ({
      type: 'tool-call-delta',
      index: 1,
      id,
      name,
      argumentsDelta,
    })),
    { type: 'block-end', index: 0, block: said },
    { type: 'block-end', index: 1, block: call },
    { type: 'usage', usage: { inputTokens: 250, outputTokens: 150 } },
    { type: 'finish', reason: { kind: 'tool-calls' } },
  ]
}

const text = (content) => ({ type: 'text', text: content })
const fromUser = (content) => message('user', [text(content)], { kind: 'user' })
const message = (role, content, source) =>
  frozen(structuredClone({ id: randomUUID(), role, content, source }))

function frozen(value) {
  if (typeof value === 'object') Object.values(Object.freeze(value)).forEach(frozen)
  return value
}
