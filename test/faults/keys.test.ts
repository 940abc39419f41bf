import { describe, expect, test } from 'vitest'
import {
  anthropic,
  type Call,
  entryFiles,
  openaiChat,
  type Proxy,
  serve,
  startProvider,
  type ToolCall,
  type Turn,
  wires,
} from '../support/index.ts'

/** Sends every call twice: each must reach the provider once, and then get its own answer back. */
async function expectSeparateEntries(calls: Call[]) {
  const provider = await startProvider()
  const proxy = await serve({ provider })
  const recorded = []
  for (const call of calls) recorded.push(await proxy.send(call))
  expect(recorded.map((answer) => answer.outcome)).toEqual(calls.map(() => 'miss'))
  for (const [index, call] of calls.entries()) {
    expect(await proxy.send(call)).toMatchObject({ outcome: 'hit', text: recorded[index]!.text })
  }
  expect(provider.requests).toHaveLength(calls.length)
  expect(entryFiles(proxy.cache)).toHaveLength(calls.length)
}

function toolLoop(result: string, id = 'call_first'): Turn[] {
  const call = { id, name: 'weather', input: { city: 'Oslo' } }
  return [
    { role: 'user', text: 'Do I need a coat?' },
    { role: 'assistant', toolCalls: [call] },
    { role: 'tool', call, text: result },
  ]
}

const chat = (...texts: string[]) =>
  texts.map((text, at): Turn => ({ role: at % 2 ? 'assistant' : 'user', text }))

describe.each(wires)('$name', (wire) => {
  test('every body field counts, known or not', async () => {
    const extras = [
      {},
      { reasoning_effort: 'high' },
      { tool_choice: 'none' },
      { vendor_knob: 7 },
      { vendor_knob: '7' },
    ]
    await expectSeparateEntries(extras.map((extra) => wire.request('Name a river', { extra })))
  })

  test('the model, the system prompt and the query count', async () => {
    const plain = wire.request('Name a river')
    await expectSeparateEntries([
      plain,
      wire.request('Name a river', { model: 'model-b' }),
      wire.request('Name a river', { system: 'Be brief' }),
      { ...plain, path: `${plain.path}${plain.path.includes('?') ? '&' : '?'}api-version=2` },
    ])
  })

  test('one body sent to two upstreams makes two entries', async () => {
    const [first, second] = [await startProvider(), await startProvider()]
    const recorder = await serve({ provider: first })
    const call = wire.request('Name a river')
    await recorder.send(call)

    const other = await serve({ provider: second, cwd: recorder.cwd })
    expect((await other.send(call)).outcome).toBe('miss')
    expect(second.requests).toHaveLength(1)
    expect(entryFiles(recorder.cache)).toHaveLength(2)
  })

  test('a near match is a miss', async () => {
    const conversations = [
      'Is 91 prime?',
      'Is 97 prime?',
      'Is 97  prime?',
      'is 97 prime?',
      toolLoop('4 degrees'),
      toolLoop('24 degrees'),
      chat('oak', 'elm', 'fir'),
      chat('fir', 'elm', 'oak'),
      chat('oak', 'ash', 'fir'),
    ]
    await expectSeparateEntries(conversations.map((turns) => wire.request(turns)))
  })

  test('integers too large for a double stay apart', async () => {
    const call = wire.request('Name a river', { extra: { seed: 0 } })
    const withSeed = (seed: string) => ({
      ...call,
      body: JSON.stringify(call.body).replace('"seed":0', `"seed":${seed}`),
    })
    await expectSeparateEntries([withSeed('9007199254740992'), withSeed('9007199254740993')])
  })

  test('spelling, credentials and client headers do not count', async () => {
    const provider = await startProvider()
    const proxy = await serve({ provider })
    const turns = toolLoop('4 °C')
    const call = wire.request(turns, { extra: { temperature: 1 } })
    const { text, key } = await proxy.send(call)

    const json = JSON.stringify(call.body)
    const noise = {
      'user-agent': 'other/2.0',
      'x-stainless-retry-count': '2',
      'x-request-id': 'r-1',
      'cache-control': 'no-cache',
    }
    const variants = {
      'members reversed': { ...call, body: Object.fromEntries(Object.entries(call.body).reverse()) },
      indented: { ...call, body: JSON.stringify(call.body, null, '\t').replaceAll('\n', '\r\n') },
      escaped: { ...call, body: json.replace('°', '\\u00b0') },
      '1.0 for 1': { ...call, body: json.replace('"temperature":1', '"temperature":1.0') },
      'another client': wire.request(turns, {
        extra: { temperature: 1 },
        apiKey: 'another-key',
        headers: noise,
      }),
      'its own tool-call ids': wire.request(toolLoop('4 °C', 'minted_7f3a'), { extra: { temperature: 1 } }),
    }
    for (const [name, variant] of Object.entries(variants)) {
      expect(await proxy.send(variant), name).toMatchObject({ outcome: 'hit', text, key })
    }
    expect(provider.requests).toHaveLength(1)
  })

  test('a chat that quotes its first answer replays in a new process', async () => {
    const provider = await startProvider()
    async function converse(proxy: Proxy) {
      const first = await proxy.send(wire.request('Name a river'))
      const second = await proxy.send(
        wire.request(chat('Name a river', wire.textOf(first.text), 'And its source?')),
      )
      return [first, second].map(({ status, text }) => ({ status, text }))
    }
    const recorder = await serve({ provider })
    const recorded = await converse(recorder)

    expect(await converse(await serve({ provider, cwd: recorder.cwd, args: ['--mode', 'strict'] }))).toEqual(
      recorded,
    )
    expect(provider.requests).toHaveLength(2)
  })

  test("the provider gets the client's own bytes", async () => {
    const provider = await startProvider()
    const call = wire.request('Name a river')
    const body = `${JSON.stringify(call.body, null, 3)}\n`
    await (await serve({ provider })).send({ ...call, body })
    expect(provider.requests[0]!.bytes.toString()).toBe(body)
  })
})

test('headers that change an answer count', async () => {
  const variants = [
    {},
    { 'anthropic-beta': 'one' },
    { 'anthropic-beta': 'two' },
    { 'anthropic-version': '2024-01-01' },
  ]
  await expectSeparateEntries(variants.map((headers) => anthropic.request('Name a river', { headers })))
})

test('a model named only in the path counts', async () => {
  const call = openaiChat.request('Name a river')
  await expectSeparateEntries(
    ['small', 'large'].map((name) => ({ ...call, path: `/openai/deployments/${name}/chat/completions` })),
  )
})

test('the order of properties in a schema counts', async () => {
  const withSchema = (properties: object) =>
    openaiChat.request('Name a river', {
      extra: {
        tools: [
          { type: 'function', function: { name: 'answer', parameters: { type: 'object', properties } } },
        ],
      },
    })
  await expectSeparateEntries([
    withSchema({ reason: {}, verdict: {} }),
    withSchema({ verdict: {}, reason: {} }),
  ])
})

test('a member given twice counts in the order given', async () => {
  const call = openaiChat.request('Name a river')
  const withMembers = (members: string) => ({
    ...call,
    body: JSON.stringify(call.body).replace('{', `{${members},`),
  })
  await expectSeparateEntries(['"seed":1,"seed":2', '"seed":2,"seed":1'].map(withMembers))
})

test('which result answers which tool call counts, whatever the ids', async () => {
  const [oslo, rome] = ['Oslo', 'Rome'].map((city) => ({
    id: `call_${city}`,
    name: 'weather',
    input: { city },
  }))
  const answering = (first: ToolCall, second: ToolCall) =>
    openaiChat.request([
      { role: 'user', text: 'Where is it warmer?' },
      { role: 'assistant', toolCalls: [oslo!, rome!] },
      { role: 'tool', call: first, text: '4 degrees' },
      { role: 'tool', call: second, text: '24 degrees' },
    ])
  await expectSeparateEntries([answering(oslo!, rome!), answering(rome!, oslo!)])
})

test.each([openaiChat, anthropic])(
  '$name: a hit never repeats a tool-call id of the history',
  async (wire) => {
    const nextCall = { id: 'call_second', name: 'weather', input: { city: 'Rome' } }
    const proxy = await serve({ provider: await startProvider(() => ({ toolCalls: [nextCall] })) })
    for (const stream of [false, true]) {
      await proxy.send(wire.request(toolLoop('4 degrees', 'call_first'), { stream }))
      const { outcome, text } = await proxy.send(
        wire.request(toolLoop('4 degrees', 'call_second'), { stream }),
      )
      expect([outcome, text]).toEqual(['hit', expect.not.stringContaining('"call_second"')])
    }
  },
)
