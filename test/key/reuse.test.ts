import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Body } from '../../src/key/body.ts'
import { RequestReader } from '../../src/key/reader.ts'
import { anthropicMessages } from '../../src/protocols/anthropic.ts'
import { openaiChat } from '../../src/protocols/openai-chat.ts'
import { ADDRESS, chatMessage, SEEDED, tokenizer } from './support.ts'

const LONG = JSON.stringify(`in /work/one or /work/two é ${'x'.repeat(4200)}`)
const protocols = [openaiChat, anthropicMessages]
const tokenizers = [tokenizer(), tokenizer({ workspace: '/work/one' }), tokenizer({ workspace: '/work/two' })]

const item = fc.oneof(
  { weight: 40, arbitrary: chatMessage.map((message) => JSON.stringify(message)) },
  fc.constantFrom('1', '12', '[]', '[[]]', '{"content":"/work/one/a"}', ' {"content":"]}"} ', '{"a":'),
)

/** Each step reworks the last body as a client might, or damages it. */
const step = fc.record({
  keep: fc.oneof({ weight: 4, arbitrary: fc.constant(Infinity) }, fc.nat(30)),
  added: fc.array(item, { maxLength: 8 }),
  head: fc.constantFrom('', '"model":"é",', `"system":${LONG},`, '"user":"x",'),
  tail: fc.constantFrom(
    '}',
    `,"tools":[${LONG}]}`,
    `,"stop":["a"],"tools":[${LONG}]}`,
    ',"stop":[]}',
    ']}',
    ' }',
  ),
  protocol: fc.oneof(fc.constant(0), fc.nat(1)),
  values: fc.oneof(fc.constant(1), fc.nat(2)),
  chunkSize: fc.integer({ min: 50, max: 9000 }),
})

function outcome(reader, chunks, { protocol, values }) {
  try {
    const request = reader.read(ADDRESS, new Body(chunks), protocols[protocol].request, tokenizers[values])
    // Texts are read through getters, which a comparison would not see.
    const fields = request.fields.map(({ name, text, digest }) => ({ name, text, digest }))
    return { ...request, fields, texts: request.messages.map(({ text }) => text) }
  } catch (error) {
    if (!error.code) throw error
    return error.code
  }
}

test('a reader that remembers earlier requests agrees with one that has seen none', () => {
  let shared = 0
  fc.assert(
    fc.property(fc.array(step, { minLength: 5, maxLength: 20 }), (steps) => {
      const warm = new RequestReader()
      const seen = new Set()
      let items = []
      for (const each of steps) {
        items = [...items.slice(0, each.keep), ...each.added]
        const history = [`{"role":"system","content":${LONG}}`, ...items].join(',')
        const bytes = Buffer.from(`{${each.head}"messages":[${history}]${each.tail}`)
        const chunks = []
        for (let at = 0; at < bytes.length; at += each.chunkSize)
          chunks.push(bytes.subarray(at, at + each.chunkSize))
        const result = outcome(warm, chunks, each)
        expect(result).toEqual(outcome(new RequestReader(), [bytes], each))
        items = items.filter((text) => text !== '{"a":')
        for (const message of result.messages ?? [])
          shared += seen.has(message) ? 1 : Number(!seen.add(message))
      }
    }),
    { ...SEEDED, numRuns: 100 },
  )
  // The same objects come back only if they were remembered.
  expect(shared).toBeGreaterThan(1000)
})
