// One attempt through the DSH plugin, or its floor. Prints its milliseconds, from mounting to disposal, and its memory.
import assert from 'node:assert/strict'
import { hash } from 'node:crypto'
import { apply } from '../../dist/dsh.js'
import { usageOf } from '../lib/measure.mjs'
import { chunksOf, DSH_SHAPES } from '../workloads/dsh.mjs'

const [phase, root, shape, size] = process.argv.slice(2)
const conversations = DSH_SHAPES[shape].conversations(Number(size))
const calls = conversations.flat()
if (phase === 'record' || phase === 'floor') for (const call of calls) call.chunks = chunksOf(call)

const hashOf = (request) => hash('sha256', JSON.stringify(request))

async function* adapter({ chunks }) {
  for (const chunk of chunks) yield chunk
}

async function converse(listener) {
  async function inTurn(conversation) {
    for (const call of conversation) {
      call.got = { blocks: [], deltas: ['', ''] }
      for await (const chunk of listener(call.request, () => adapter(call))) {
        const delta = chunk.text ?? chunk.argumentsDelta
        if (delta) call.got.deltas[chunk.index] += delta
        if (chunk.block) call.got.blocks.push(chunk.block)
      }
    }
  }
  await Promise.all(conversations.map(inTurn))
}

async function throughPlugin(mode) {
  const listeners = {}
  let dispose
  const llm = { resolveModelInfo: async () => ({ context: { contextWindow: 1e6 } }) }
  const ctx = {
    on: (event, listener) => (listeners[event] = listener),
    effect: (start) => (dispose = start()),
    provide() {},
    get: (name) => (name === 'llm' ? llm : undefined),
    registry: new Map(),
  }
  await apply(ctx, { root, mode })
  await converse(listeners['llm/stream'])
  await dispose()
}

const PHASES = {
  hash: () => calls.map(({ request }) => hashOf(request)),
  floor: () => converse((request, next) => hashOf(request) && next()),
  record: () => throughPlugin('read-write'),
  replay: () => throughPlugin('strict'),
}

const started = performance.now()
await PHASES[phase]()
console.log(JSON.stringify({ ms: performance.now() - started, ...usageOf(process.pid) }))
if (phase !== 'hash')
  for (const { got, blocks } of calls)
    assert.deepEqual(got, { blocks, deltas: [blocks[0].text, blocks[1].arguments] })
