// What happens to an answer on its way through: the gate, the verdict, rebinding and blanked usage.
import { isUtf8 } from 'node:buffer'
import Anthropic from '@anthropic-ai/sdk'
import fc from 'fast-check'
import OpenAI from 'openai'
import { describe, expect, test } from 'vitest'
import { Gate } from '../../src/engine/gate.ts'
import { resolveValues } from '../../src/key/values.ts'
import { assemble } from '../../src/protocols/assemble.ts'
import { bindingsOf, rebind } from '../../src/protocols/rebinding.ts'
import { zeroUsage } from '../../src/protocols/zero-usage.ts'
import { pack } from '../../src/recordings/packing.ts'
import { unpack } from '../../src/recordings/unpacking.ts'
import { bytesOf, samples, typed } from '../protocols/samples.ts'
import { keyed, parsed, protocolOf } from '../protocols/support.ts'
import { anthropic, CLOSED_URL, openaiChat, openaiResponses, streamReply, wires } from '../support/index.ts'
import {
  anywhere,
  byteEdits,
  cases,
  chunked,
  chunkSizes,
  edited,
  outcomeOf,
  TIMEOUT,
  valueEdits,
  withValues,
} from './support.ts'

const [OLD, NEW] = ['/work/first', '/srv/second "try"']
const words = fc
  .array(fc.constantFrom('a', 'é🙂', '"', '\\', '\n', 'data: ', '[DONE]', '"usage":1', ` ${OLD}/a.txt `), {
    minLength: 1,
    maxLength: 5,
  })
  .map((pieces) => pieces.join(''))
const answers = fc.record({
  text: words,
  toolCalls: fc.array(fc.record({ name: fc.constant('write'), input: fc.record({ path: words }) }), {
    maxLength: 2,
  }),
})
const edits = byteEdits('data:', 'event: ', 'data: [DONE]\n\n', ': ping\n\n', '\r\r')

/** The spellings of an event stream that its standard allows. */
const spellings = fc.record({
  lineEnd: fc.constantFrom('\n', '\r\n', '\r'),
  space: fc.constantFrom(' ', ''),
  between: fc.constantFrom('', ': keep-alive\n\n', 'id: 7\n', 'retry: 10\n'),
  broken: fc.boolean(),
})

function spelled(events: string[], { lineEnd, space, between, broken }) {
  if (!/^(data|event):/.test(events[0]!)) return events.join('')
  const each = (event) => between + (broken ? event.replace('data: {', 'data: {\ndata: ') : event)
  const text = events.map(each).join('').replaceAll('\r\n', '\n')
  return text.replace(/^(data|event): /gm, `$1:${space}`).replaceAll('\n', lineEnd)
}

function throughGate(protocol, type: string, chunks: Buffer[]) {
  const gate = new Gate(protocol, type)
  const early = Buffer.concat(chunks.flatMap((chunk) => gate.take(chunk)))
  const answer = gate.collected()
  const isStored = answer !== undefined && !protocol.judge(answer, undefined).problem
  return { early, all: Buffer.concat([early, ...gate.withheld()]), answer: answer!, isStored }
}

const payloads = (answer) => answer?.events.flatMap(({ payload }) => payload ?? [])
const essence = (part) =>
  part.type === 'tool-call' ? [part.id, part.name, JSON.parse(part.arguments)] : part.text

test('any chunking of any bytes passes on and stores exactly those bytes', TIMEOUT, () => {
  const property = fc.property(
    fc.constantFrom(...samples.map(({ name }) => name)),
    fc.option(edits),
    chunkSizes,
    (name, changes, sizes) => {
      const sample = samples.find((each) => each.name === name)!
      const [protocol, type] = [protocolOf(sample.call), sample.reply.headers['content-type']!]
      const bytes = edited(bytesOf(sample.reply.body), changes ?? [])
      const { all, answer, isStored } = throughGate(protocol, type, chunked(bytes, sizes))
      expect(all.toString('latin1')).toBe(bytes.toString('latin1'))
      const atOnce = throughGate(protocol, type, [bytes])
      expect([isStored, payloads(answer)]).toEqual([atOnce.isStored, payloads(atOnce.answer)])
      if (!changes) expect(isStored).toBe(true)
      if (!isUtf8(bytes)) return
      expect(unpack(pack(answer.events.map(({ text }) => text))).toString()).toBe(bytes.toString())
      expect(zeroUsage(protocol, bytes.toString(), answer.framing).replace(/[-+.e\d]+/gi, '0')).toBe(
        bytes.toString().replace(/[-+.e\d]+/gi, '0'),
      )
    },
  )
  fc.assert(property, cases(1000))
})

describe.each(wires)('$name', TIMEOUT, (wire) => {
  const call = wire.request(`Work in ${OLD}`, { stream: true })
  const protocol = protocolOf(call)
  const request = keyed(call, { workspace: OLD })
  const later = keyed(wire.request(`Work in ${NEW}`, { stream: true }), { workspace: NEW })
  const reread = (text: string) => parsed(typed(wire.streamType, text))

  function replayedElsewhere(answer) {
    const text = answer.events.map((event) => event.text).join('')
    const parts = assemble(protocol, answer.events)
    const bindings = bindingsOf(protocol, answer, parts, request, resolveValues({ workspace: OLD }))!
    const recorded = { content: text, framing: answer.framing, bindings, isUnedited: () => true }
    return rebind(protocol, recorded, later, resolveValues({ workspace: NEW }))
  }

  test('a stream in any spelling is whole, its ending waits, and it is rebound and blanked', () => {
    const property = fc.property(answers, spellings, chunkSizes, (said, spelling, sizes) => {
      const bytes = Buffer.from(spelled(streamReply(wire, said).body, spelling))
      const { early, answer, isStored } = throughGate(protocol, wire.streamType, chunked(bytes, sizes))
      expect(isStored).toBe(true)
      expect(throughGate(protocol, wire.streamType, [early]).isStored).toBe(false)

      const replayed = reread(zeroUsage(protocol, replayedElsewhere(answer), answer.framing))
      const got = assemble(protocol, replayed.events).map(essence)
      const moved = (text: string) => text.replaceAll(OLD, NEW)
      expect(got.map((each) => (Array.isArray(each) ? each[2].path : each))).toEqual(
        [said.text, ...said.toolCalls.map(({ input }) => input.path)].map(moved),
      )
      expect(protocol.judge(replayed, undefined).usage).toMatchObject({ input: 0, output: 0 })
    })
    fc.assert(property, cases(60))
  })

  test('an event of any shape is judged, and stays JSON when it is rebound', () => {
    const property = fc.property(answers, anywhere, valueEdits, (said, at, changes) => {
      const events = streamReply(wire, said).body
      const odd = (json: string) => JSON.stringify(withValues(JSON.parse(json), changes))
      events[at % events.length] = events[at % events.length]!.replace(/\{.*\}/, odd)
      const { answer } = throughGate(protocol, wire.streamType, [bytesOf(events)])
      const isJson = ({ data }) => data !== undefined
      const replayed = reread(zeroUsage(protocol, replayedElsewhere(answer), answer.framing))
      expect(replayed.events.map(isJson)).toEqual(answer.events.map(isJson))
    })
    fc.assert(property, cases(150))
  })
})

function clientOptions(bytes: Buffer) {
  const fetch = async () => new Response(bytes, { headers: { 'content-type': 'text/event-stream' } })
  return { apiKey: 'test-key', baseURL: CLOSED_URL, maxRetries: 0, logLevel: 'off' as const, fetch }
}

/** Each gives the text and the tool calls, and rejects if the SDK finds the answer unfinished. */
const SDKS = [
  {
    wire: openaiChat,
    read: async (bytes: Buffer) => {
      const stream = new OpenAI(clientOptions(bytes)).chat.completions.stream({ model: 'm', messages: [] })
      const { content, tool_calls } = (await stream.finalChatCompletion()).choices[0]!.message
      const calls = (tool_calls ?? []).map((each: any) =>
        essence({ ...each, ...each.function, type: 'tool-call' }),
      )
      return [content, ...calls]
    },
  },
  {
    wire: openaiResponses,
    read: async (bytes: Buffer) => {
      const stream = new OpenAI(clientOptions(bytes)).responses.stream({ model: 'm', input: '' })
      const { status, output } = await stream.finalResponse()
      if (status !== 'completed') throw new Error(`The response is ${status}`)
      return output.map((item: any) =>
        item.type === 'message'
          ? item.content[0].text
          : [item.call_id, item.name, JSON.parse(item.arguments)],
      )
    },
  },
  {
    wire: anthropic,
    read: async (bytes: Buffer) => {
      const stream = new Anthropic(clientOptions(bytes)).messages.stream({
        model: 'm',
        max_tokens: 9,
        messages: [],
      })
      const { content } = await stream.finalMessage()
      return content.map((block: any) => block.text ?? [block.id, block.name, block.input])
    },
  },
]

describe.each(SDKS)('beside the official SDK for $wire.name', TIMEOUT, ({ wire, read }) => {
  const protocol = protocolOf(wire.request(''))

  /** What a broken connection or a gateway does to a stream. */
  const mishaps = fc.record({
    kind: fc.constantFrom('none', 'cut', 'cut-near-end', 'lose-start', 'error'),
    at: anywhere,
  })

  test('a stream is stored only if the SDK takes it as complete, and is assembled alike', async () => {
    const property = fc.asyncProperty(
      answers,
      spellings,
      mishaps,
      chunkSizes,
      async (said, spelling, mishap, sizes) => {
        const { kind, at } = mishap
        const events = streamReply(wire, said).body
        if (kind === 'error') events.splice(at % (events.length - 1), 0, wire.errorEvent('Overloaded'))
        // Servers that imitate OpenAI's formats do leave out the opening, and their clients do without.
        if (kind === 'lose-start' && wire === anthropic) events.shift()
        let bytes = Buffer.from(spelled(events, spelling))
        if (kind === 'cut') bytes = bytes.subarray(0, at % bytes.length)
        if (kind === 'cut-near-end') bytes = bytes.subarray(0, -1 - (at % 2 ** (at % 9)))

        const { answer, isStored } = throughGate(protocol, wire.streamType, chunked(bytes, sizes))
        if (kind === 'none') expect(isStored).toBe(true)
        if (!isStored) return
        expect(await outcomeOf(() => read(bytes))).toEqual({
          value: assemble(protocol, answer.events).map(essence),
        })
      },
    )
    await fc.assert(property, cases(200))
  })
})
