import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Body } from '../../src/key/body.ts'
import { differencesOf } from '../../src/key/difference.ts'
import { RequestReader } from '../../src/key/reader.ts'
import { Tokenizer } from '../../src/key/tokens.ts'
import { openaiChat as protocol } from '../../src/protocols/openai-chat.ts'
import { openRecordings } from '../../src/recordings/open.ts'
import { indexEntries } from '../../src/report/entries/entry-index.ts'
import { explainRun } from '../../src/report/misses/explain.ts'
import { wordDiff } from '../../src/report/misses/word-diff.ts'
import { entryFiles, filesUnder, openaiChat } from '../support/index.ts'
import { strict, world } from './support.ts'

const TURNS = 50
const OTHERS = 20_000
const SYSTEM = 'You are a careful coding agent. Use the tools. Today is 3 May.'
const VOCABULARY = 'read write file test fix the a module value error line call parse cache build run'.split(
  ' ',
)
const tool = (name: string) => ({
  type: 'function',
  function: { name, description: `Use ${name} with care`, parameters: { type: 'object' } },
})
const reader = new RequestReader()
const tokenizer = new Tokenizer({}, [])

function keyed(body: object, destination = 'http://127.0.0.1:9/v1/chat/completions') {
  const address = { method: 'POST', destination, headers: {}, sample: undefined }
  return reader.read(address, Body.from(JSON.stringify(body)), protocol.request, tokenizer)
}

function sentence(seed: number, length: number) {
  let state = seed + 1
  return Array.from({ length }, () => VOCABULARY[(state = (state * 48_271) % 2_147_483_647) % 16]).join(' ')
}

/** Every third tool result is the same, so the last message alone does not tell the turns apart. */
function turn(number: number, task = 'Make the failing test pass'): any {
  const messages: object[] = [
    { role: 'system', content: SYSTEM },
    { role: 'user', content: task },
  ]
  for (let i = 1; i < number; i++) {
    const call = {
      id: `call_${i}`,
      type: 'function',
      function: { name: 'shell', arguments: `{"command":"step ${i}"}` },
    }
    messages.push(
      { role: 'assistant', content: null, tool_calls: [call] },
      { role: 'tool', tool_call_id: call.id, content: i % 3 === 0 ? 'ok' : `${sentence(i, 30)} took 12ms` },
    )
  }
  return { model: 'model-a', temperature: 0, tools: [tool('shell'), tool('edit')], messages }
}

const call = (body: object, headers = {}) => ({ ...openaiChat.request('', { headers }), body })
const edit = (index: number, from: string, to: string) => (body: any) => {
  body.messages[index].content = body.messages[index].content.replace(from, to)
}

/** From which turn on the change shows, what it is, and the field and cause to be named. */
const CHANGES: [number, (body: any) => unknown, string, string][] = [
  [1, edit(0, '3 May', '4 May'), 'messages[0].content', 'date'],
  [1, edit(1, 'failing', 'broken'), 'messages[1].content', 'prompt'],
  [1, (body) => (body.model = 'model-b'), 'model', 'model'],
  [20, (body) => (body.model = 'model-b'), 'model', 'model'],
  [7, (body) => (body.temperature = 0.7), 'temperature', 'setting'],
  [31, (body) => (body.reasoning_effort = 'high'), 'reasoning_effort', 'setting'],
  [12, (body) => (body.tools[1].function.description = 'Edit'), 'tools[1].function.description', 'tools'],
  [1, (body) => body.tools.push(tool('search')), 'tools[2]', 'tools'],
  [40, (body) => body.tools.reverse(), 'tools', 'order'],
  [26, edit(51, '12ms', '340ms'), 'messages[51].content', 'timing'],
  [28, edit(55, 'ok', 'permission denied'), 'messages[55].content', 'tool-output'],
  [50, edit(99, ' ', ' changed '), 'messages[99].content', 'tool-output'],
  [37, edit(0, 'careful', 'quick'), 'messages[0].content', 'prompt'],
  [46, edit(21, ' ', ' shortened '), 'messages[21].content', 'tool-output'],
  [
    34,
    (body) => (body.messages[30].tool_calls[0].function.arguments = '{}'),
    'messages[30].tool_calls[0].function.arguments',
    'earlier-answer',
  ],
  [
    22,
    (body) => body.messages.splice(10, 0, { role: 'user', content: 'Hurry up' }),
    'messages[10]',
    'history',
  ],
  [43, (body) => body.messages.splice(4, 2), 'messages[4]', 'history'],
]

test(`each single change to a ${TURNS}-turn run is named, among ${OTHERS} other entries`, {
  timeout: 240_000,
}, async () => {
  const { run, cache, env, provider } = await world()
  const turns = (from = 1) => Array.from({ length: TURNS - from + 1 }, (_, i) => turn(from + i))
  const { keys } = await run(turns().map((body) => call(body)))

  // The others have the same model, tools and system prompt, and some are conversations with the same tool results.
  const recordings = await openRecordings(cache)
  const template = (await recordings.entry(keys[0]!))!
  for (let i = 0; i < OTHERS; i++) {
    const body =
      i < 200
        ? turn(1 + (i % TURNS), `Rename module ${Math.floor(i / TURNS)}`)
        : turn(1, `${sentence(i, 12)} ${i}`)
    const request = keyed(body, `${provider.url}/v1/chat/completions`)
    await recordings.write({ ...template, key: request.key, recordedAt: new Date().toISOString() }, request, {
      replace: false,
    })
  }
  expect((await indexEntries(recordings, { env })).entries).toHaveLength(TURNS + OTHERS)

  for (const [from, change, path, cause] of CHANGES) {
    const bodies = turns()
    for (const body of bodies.slice(from - 1)) change(body)
    const { log } = await run(
      bodies.map((body) => call(body)),
      strict,
    )
    const explanations = await explainRun(log, { env })
    expect(explanations, path).toMatchObject([
      { call: { number: from }, nearest: { id: keys[from - 1] }, cause },
    ])
    expect(explanations[0]!.changes[0]!.path).toBe(path)
    expect(explanations[0]!.followers).toHaveLength(TURNS - from)
  }
})

test('the index follows the store, and survives its own loss or damage', async () => {
  const { run, cache, env } = await world()
  const { keys } = await run(
    Array.from({ length: 30 }, (_, i) => openaiChat.request(`Naïve question ${i}`, { model: `模型\t${i}` })),
  )
  const recordings = await openRecordings(cache)
  const summaries = async () => {
    const { entries } = await indexEntries(recordings, { env })
    return new Map(entries.map((entry) => [entry.id, { model: entry.model, ...entry.details() }]))
  }
  const built = await summaries()
  expect(built.get(keys[7]!)).toMatchObject({
    model: '模型\t7',
    prompt: 'Naïve question 7',
    usage: { input: 120 },
  })

  let reads = 0
  const read = recordings.entry.bind(recordings)
  recordings.entry = (id) => (reads++, read(id))
  expect(await summaries()).toEqual(built)
  expect(reads).toBe(0)

  writeFileSync(filesUnder(join(env.XDG_STATE_HOME, 'llm-reprise/index'))[0]!, 'half a\trow')
  expect(await summaries()).toEqual(built)

  const [gone, damaged] = entryFiles(cache)
  rmSync(gone!)
  writeFileSync(damaged!, '{')
  const after = [...(await summaries()).values()]
  expect(after).toHaveLength(29)
  expect(after.filter(({ problem }) => problem)).toHaveLength(1)
})

test('a search sees entries that came or went since the index was built', async () => {
  const { run, cache, env } = await world()
  const nearestTo = async (text: string) =>
    (await run([openaiChat.request(text)], strict)).report.explanations[0]!.nearest?.id
  await run(Array.from({ length: 30 }, (_, i) => openaiChat.request(`Question ${i}`)))
  expect(await nearestTo('Today is 4 May')).toBeUndefined()
  const { keys } = await run([openaiChat.request('Today is 3 May')])
  expect(await nearestTo('Today is 4 May')).toBe(keys[0])

  const recordings = await openRecordings(cache)
  expect((await indexEntries(recordings, { env })).entries.every(({ size }) => size > 0)).toBe(true)
  await recordings.remove(keys[0]!)
  expect(await nearestTo('Today is 4 May')).toBeUndefined()
})

test('two requests have a difference exactly when their keys differ', () => {
  const value = fc.jsonValue({ maxDepth: 2, stringUnit: fc.constantFrom('a', 'b') })
  const message = fc.record({
    role: fc.constantFrom('user', 'assistant'),
    content: fc.oneof(fc.constant('a'), value),
  })
  const body = fc.record({ messages: fc.array(message, { maxLength: 3 }), knob: value }, { requiredKeys: [] })
  fc.assert(
    fc.property(body, body, fc.boolean(), (a, b, sameKnob) => {
      const [first, second] = [keyed(a), keyed(sameKnob ? { ...b, knob: a.knob } : b)]
      expect(differencesOf(first, second).length > 0).toBe(first.key !== second.key)
    }),
    { seed: 1, numRuns: 1000 },
  )
})

test('a word diff loses nothing of either text', () => {
  const text = fc.string({
    unit: fc.constantFrom('oak', ' ', '\n', '3 May', '🙂', '東京', 'x'.repeat(150)),
    maxLength: 12,
  })
  fc.assert(
    fc.property(text, text, (before, after) => {
      const without = (side: string) =>
        wordDiff(before, after)
          .filter(({ kind }) => kind !== side)
          .map((each) => each.text)
          .join('')
      expect([without('added'), without('removed')]).toEqual([before, after])
    }),
    { seed: 1, numRuns: 500 },
  )
})
