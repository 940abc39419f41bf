// The request splitter, for every protocol, against JSON.parse.
import { isDeepStrictEqual } from 'node:util'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { modelOf } from '../../src/engine/keying.ts'
import { Body } from '../../src/key/body.ts'
import { RequestReader } from '../../src/key/reader.ts'
import { bodyText } from '../../src/key/request.ts'
import { dsh } from '../../src/protocols/dsh.ts'
import { toolProtocol } from '../../src/protocols/tool.ts'
import { ADDRESS, randomness, respell, tokenizer } from '../key/support.ts'
import { samples } from '../protocols/samples.ts'
import { protocolOf } from '../protocols/support.ts'
import { type Turn, wires } from '../support/index.ts'
import {
  byteEdits,
  cases,
  chunked,
  chunkSizes,
  edited,
  jsonOf,
  outcomeOf,
  TIMEOUT,
  valueEdits,
  withValues,
} from './support.ts'

const call = { id: 'call_first', name: 'read', input: { path: '/work/a/東京.txt', lines: [1, 2.5] } }
const turns: Turn[] = [
  { role: 'user', text: 'Read "it" in /work/a\n🙂' },
  { role: 'assistant', text: 'Reading ]}', toolCalls: [call] },
  { role: 'tool', call, text: 'a\\b' },
]
const tools = [{ name: 'read', parameters: { type: 'object', properties: { b: {}, a: {} } } }]
const dshMessages = [
  { id: 'm1', role: 'user', content: [{ type: 'text', text: 'Hi' }], source: { kind: 'user' } },
  {
    role: 'assistant',
    content: [
      { type: 'reasoning', text: 'Hm' },
      { type: 'tool-call', id: 'c1', name: 'read', arguments: '{}' },
    ],
    source: { kind: 'model', replayState: { blocks: [{ thinkingSignature: 's' }, {}] } },
  },
]

const richest = [
  ...samples.map((sample) => sample.call).filter(({ body }) => !Buffer.isBuffer(body)),
  ...wires.map((wire) => wire.request(turns, { system: 'Be brief', extra: { tools, temperature: 0.5 } })),
  { path: '/v1/completions', body: { model: 'm', prompt: 'a "line"\n'.repeat(130), n: 2 } },
].map((each) => ({ protocol: protocolOf(each), body: each.body }))
const subjects = [
  ...new Map(richest.map((each) => [each.protocol.name, each])).values(),
  { protocol: dsh, body: { provider: 'p', model: 'm', messages: dshMessages, tools } },
  { protocol: toolProtocol, body: { tool: 'search', arguments: [call.input, null] } },
]

const tokens = tokenizer({ workspace: '/work/a' })
const noTokens = tokenizer()
const edits = byteEdits(',"messages":[]', ',"input":[]', ',"contents":[]', '},{', ']}', '"prompt":"",')

async function read(protocol, chunks, reader = new RequestReader()) {
  const body = new Body(chunks)
  return reader.read(ADDRESS, (await protocol.restate?.(body, {})) ?? body, protocol.request, tokens)
}

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value)

describe.each(subjects)('$protocol.name', TIMEOUT, ({ protocol, body }) => {
  const sent = JSON.stringify(body)
  const weight = protocol.request.conversation ? 3 : 1

  test('takes exactly the damaged bodies that JSON.parse takes, and splits them without loss', async () => {
    const keepingAll = { shape: {}, conversation: protocol.request.conversation }
    const property = fc.asyncProperty(edits, chunkSizes, async (changes, sizes) => {
      const bytes = edited(sent, changes)
      const expected = jsonOf(bytes)
      const { error } = await outcomeOf(() => read(protocol, chunked(bytes, sizes)))
      if (!isObject(expected)) {
        expect(error).toMatchObject({ code: 'reprise_malformed' })
        return
      }
      expect(error).toBeUndefined()
      const split = new RequestReader().read(ADDRESS, new Body(chunked(bytes, sizes)), keepingAll, noTokens)
      expect(JSON.parse(bodyText(split))).toEqual(expected)
    })
    await fc.assert(property, cases(60 * weight))
  })

  test('reads any shape of JSON, however it is spelled', async () => {
    const property = fc.asyncProperty(valueEdits, randomness, async (changes, random) => {
      const value = withValues(body, changes)
      const request = await read(protocol, [Buffer.from(JSON.stringify(value))])
      expect((await read(protocol, [Buffer.from(respell(value, random))])).key).toBe(request.key)
      expect(JSON.parse(bodyText(request))).toBeTypeOf('object')
      expect(modelOf(protocol, request) ?? '').toBeTypeOf('string')
      expect(protocol.stateful?.(request) ?? '').toBeTypeOf('string')
    })
    await fc.assert(property, cases(15 * weight))
  })

  test.runIf(protocol.request.conversation)('remembering earlier bodies changes no verdict', async () => {
    // Only a long body is remembered.
    const long = (bytes: Buffer) => Buffer.concat([Buffer.alloc(4096, ' '), bytes])
    const history = fc.array(fc.option(edits), { minLength: 2, maxLength: 5 })
    const property = fc.asyncProperty(history, chunkSizes, async (versions, sizes) => {
      const reader = new RequestReader()
      for (const changes of [null, ...versions]) {
        const bytes = long(edited(sent, changes ?? []))
        const warm = await outcomeOf(() => read(protocol, chunked(bytes, [4096, ...sizes]), reader))
        const cold = await outcomeOf(() => read(protocol, [bytes]))
        expect(warm.error?.code).toBe(cold.error?.code)
        if (!isDeepStrictEqual(warm.value, cold.value)) expect(warm.value).toEqual(cold.value)
      }
    })
    await fc.assert(property, cases(40))
  })
})
