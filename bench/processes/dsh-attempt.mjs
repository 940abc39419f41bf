// One attempt through the DSH plugin. Prints the milliseconds that the plugin took, from mounting to disposal.
// Requests are made as DSH's agent loop makes them: the frozen messages are the same objects at each step,
// while the list that holds them, the tools and the system prompt are new.
import assert from 'node:assert/strict'
import { hash, randomUUID } from 'node:crypto'
import { apply } from '../../dist/dsh.js'
import { codingSession, fragments } from '../workloads/conversation.mjs'
import { Random } from '../workloads/random.mjs'

const [phase, root, turns] = process.argv.slice(2)
const session = codingSession(new Random(2), Number(turns), process.cwd())
const route = { provider: 'deepseek', model: 'deepseek-chat' }

function frozen(value) {
  if (typeof value === 'object') Object.values(Object.freeze(value)).forEach(frozen)
  return value
}

const text = (content) => ({ type: 'text', text: content })
const message = (role, content, source) =>
  frozen(structuredClone({ id: randomUUID(), role, content, source }))
const blocksOf = ({ text: said, call: { id, name, input } }) => [
  text(said),
  { type: 'tool-call', id, name, arguments: JSON.stringify(input) },
]

/** 150 chunks. */
async function* adapter(reply) {
  const [said, call] = blocksOf(reply)
  yield { type: 'block-start', index: 0, blockType: 'text' }
  for (const piece of fragments(said.text, 100)) yield { type: 'text-delta', index: 0, text: piece }
  yield { type: 'block-start', index: 1, blockType: 'tool-call' }
  for (const argumentsDelta of fragments(call.arguments, 44))
    yield { type: 'tool-call-delta', index: 1, id: call.id, name: call.name, argumentsDelta }
  yield { type: 'block-end', index: 0, block: said }
  yield { type: 'block-end', index: 1, block: call }
  yield { type: 'usage', usage: { inputTokens: 250, outputTokens: 150 } }
  yield { type: 'finish', reason: { kind: 'tool-calls' } }
}

function* steps() {
  const history = [message('user', [text(session[0].prompt.task)], { kind: 'user' })]
  const { signal } = new AbortController()
  for (const { prompt, reply } of session) {
    const declared = prompt.tools.map(({ schema, ...tool }) => ({ ...tool, parameters: schema }))
    const { system, tools } = frozen(structuredClone({ system: prompt.system, tools: declared }))
    const messages = Object.freeze([...history])
    yield { reply, request: Object.freeze({ ...route, messages, system, tools, sessionId: 'one', signal }) }
    const result = { type: 'tool-result', toolCallId: reply.call.id, content: [text(reply.result)] }
    history.push(
      message('assistant', blocksOf(reply), { kind: 'model', ...route }),
      message('user', [result], { kind: 'tool', callId: reply.call.id }),
    )
  }
}

async function throughPlugin(calls) {
  let listener
  let dispose
  const llm = { resolveModelInfo: async () => ({ context: { contextWindow: 1e6 } }) }
  const ctx = {
    on: (_event, given) => (listener = given),
    effect: (start) => (dispose = start()),
    provide() {},
    get: (name) => (name === 'llm' ? llm : undefined),
    registry: new Map(),
  }
  await apply(ctx, { root, mode: phase === 'record' ? 'read-write' : 'strict' })
  for (const call of calls) {
    call.blocks = []
    for await (const { block } of listener(call.request, () => adapter(call.reply)))
      if (block) call.blocks.push(block)
  }
  await dispose()
}

const calls = [...steps()]
const started = performance.now()
if (phase === 'hash') for (const { request } of calls) hash('sha256', JSON.stringify(request))
else await throughPlugin(calls)
console.log(performance.now() - started)
if (phase !== 'hash') for (const { blocks, reply } of calls) assert.deepEqual(blocks, blocksOf(reply))
