import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { resolveValues } from '../../src/key/values.ts'
import { anthropicMessages } from '../../src/protocols/anthropic.ts'
import { assemble } from '../../src/protocols/assemble.ts'
import { parseEvent, splitEvents } from '../../src/protocols/events.ts'
import { openaiChat } from '../../src/protocols/openai-chat.ts'
import { bindingsOf, rebind } from '../../src/protocols/rebinding.ts'
import { read, SEEDED, saying } from './support.ts'

const parsed = (text) => ({
  framing: 'sse',
  contentType: '',
  events: splitEvents(text, 'sse').map((event) => parseEvent(event, 'sse')),
})

/** Records `text` as the answer to one attempt's request, and gives what a hit hands the other. */
function replayed(protocol, text, from, to, { unedited = true } = {}) {
  const [before, after] = [from, to].map(({ body, values }) => read(body, { protocol, values }))
  expect(after.key).toBe(before.key)
  const answer = parsed(text)
  const stored = bindingsOf(
    protocol,
    answer,
    assemble(protocol, answer.events),
    before,
    resolveValues(from.values ?? {}),
  )
  const recorded = {
    content: text,
    framing: 'sse',
    bindings: JSON.parse(JSON.stringify(stored ?? {})),
    isUnedited: () => unedited,
  }
  return rebind(protocol, recorded, after, resolveValues(to.values ?? {}))
}

const attempt = (workspace) => ({ body: saying(`Work in ${workspace}.`), values: { workspace } })
const asciiOnly = (json) =>
  json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
const SERIALISERS = [(json) => json, asciiOnly, (json) => json.replaceAll('/', '\\/')]
const chat = (delta) => ({ choices: [{ index: 0, delta }] })
const sse = (events, style = SERIALISERS[0], end = '\n') =>
  events.map((event) => `: ping${end}data: ${style(JSON.stringify(event))}${end}${end}`).join('')

const FORMATS = [
  {
    protocol: openaiChat,
    text: (content) => chat({ content }),
    args: (text) => chat({ tool_calls: [{ index: 0, function: { arguments: text } }] }),
  },
  {
    protocol: anthropicMessages,
    text: (text) => ({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } }),
    args: (text) => ({
      type: 'content_block_delta',
      index: 1,
      delta: { type: 'input_json_delta', partial_json: text },
    }),
  },
]

function split(text, cuts) {
  const points = [0, ...cuts.map((cut) => cut % (text.length + 1)).sort((a, b) => a - b), text.length]
  return points.slice(1).map((end, i) => text.slice(points[i], end))
}

test.each(FORMATS)('$protocol.name is rebound wherever its stream is split', ({ protocol, text, args }) => {
  const path = fc.constantFrom('/work/a', '/srv/other dir/é🙂', '/x/"quoted"/y', 'C:\\Users\\me', '/opt/$&/1')
  const style = fc.constantFrom(...SERIALISERS)
  const cuts = fc.array(fc.nat(), { maxLength: 40 })
  const prose = (at) => `Writing ${at}/a.txt, not ${at}2, in\n${at}.`
  const input = (at) => ({ path: `${at}/a.txt`, [at]: `cd ${at}\n${at}` })
  fc.assert(
    fc.property(
      path,
      path,
      cuts,
      style,
      style,
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.boolean(),
      (...given) => {
        const [from, to, at, inner, outer, end, unedited] = given
        const [proseParts, inputParts] = [
          split(prose(from), at),
          split(inner(JSON.stringify(input(from))), at),
        ]
        const stream = sse(
          proseParts.flatMap((part, i) => [text(part), args(inputParts[i])]),
          outer,
          end,
        )
        const result = replayed(protocol, stream, attempt(from), attempt(to), { unedited })
        const { events } = parsed(result)
        const parts = assemble(protocol, events)
        expect(events).toHaveLength(proseParts.length * 2)
        expect(parts.find((part) => part.type === 'text').text).toBe(
          prose(to).replace(`${to}2`, () => `${from}2`),
        )
        expect(JSON.parse(parts.find((part) => part.type === 'tool-call').arguments)).toEqual(input(to))
        expect(result === stream).toBe(from === to)
      },
    ),
    { ...SEEDED, numRuns: 400 },
  )
})

test('only the path changes', () => {
  const stream =
    'data: { "n": 1.0,\ndata: "choices":[{"delta":{"content":"\\u0041 file:///work/a/x"}}]}\n\ndata: [DONE]\n\n'
  expect(replayed(openaiChat, stream, attempt('/work/a'), attempt('/work/b c'))).toBe(
    stream.replace('/work/a', '/work/b%20c'),
  )
})

test('a value that the request did not hold stays', () => {
  const stream = sse([chat({ content: '/work/a' })])
  const [from, to] = ['/work/a', '/work/b'].map((workspace) => ({
    body: saying('Hi'),
    values: { workspace },
  }))
  expect(replayed(openaiChat, stream, from, to)).toBe(stream)
})

test('signed thinking stays', () => {
  const stream = sse([
    { type: 'content_block_delta', index: 0, delta: { type: 'thinking_delta', thinking: '/work/a' } },
  ])
  expect(replayed(anthropicMessages, stream, attempt('/work/a'), attempt('/work/b'))).toBe(stream)
})

describe("a hit's tool-call ids", () => {
  const history = (id) => ({
    body: {
      messages: [
        { role: 'assistant', tool_calls: [{ id }] },
        { role: 'tool', tool_call_id: id },
      ],
    },
  })
  const partsAfter = (delta, from, to) =>
    assemble(openaiChat, parsed(replayed(openaiChat, sse([chat(delta)]), history(from), history(to))).events)

  test('stay as recorded when they are free', () => {
    expect(partsAfter({ tool_calls: [{ id: 'call_2' }] }, 'call_1', 'call_9')[0].id).toBe('call_2')
  })

  test('change when the history already uses them', () => {
    const [text, call] = partsAfter(
      { content: 'Not call_22, but call_2', tool_calls: [{ id: 'call_2' }] },
      'call_1',
      'call_2',
    )
    expect(call.id).toMatch(/^call_[0-9a-f]{9}$/)
    expect(text.text).toBe(`Not call_22, but ${call.id}`)
  })

  test('follow the call that they refer to', () => {
    expect(partsAfter({ content: 'See call_1recorded.' }, 'call_1recorded', 'call_2minted')[0].text).toBe(
      'See call_2minted.',
    )
  })
})
