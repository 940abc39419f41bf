import { writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { explainCall, explainRun } from '../../src/report/misses/explain.ts'
import type { Change } from '../../src/report/misses/explanation.ts'
import { entryFiles, openaiChat, startProvider, type Turn, wires } from '../support/index.ts'
import { strict, world } from './support.ts'

const words = ({ segments }: Change, side: string) =>
  segments
    .filter(({ kind }) => kind === side)
    .map(({ text }) => text)
    .join('|')

function withToolOutput(text: string): Turn[] {
  const call = { id: 'call_1', name: 'shell', input: { command: 'look' } }
  return [
    { role: 'user', text: 'Look around' },
    { role: 'assistant', toolCalls: [call] },
    { role: 'tool', call, text },
  ]
}

async function explained(recorded: any, sent: any) {
  const { run } = await world()
  const { keys } = await run([openaiChat.request('Something else altogether'), recorded])
  const { explanations } = (await run([sent], strict)).report
  expect(explanations).toHaveLength(1)
  expect(explanations[0]!.nearest?.id).toBe(keys[1])
  return explanations[0]!
}

test.each([
  ['date', 'Today is 3 May', 'Today is 4 May', '3 May', '4 May'],
  [
    'date',
    'Now: 2027-01-02T09:00:01.123Z.',
    'Now: 2027-01-03T11:12:13.456Z.',
    '2027-01-02T09:00:01.123Z',
    '2027-01-03T11:12:13.456Z',
  ],
  [
    'date',
    'It is Saturday, January 2, 2027',
    'It is Sunday, January 3, 2027',
    'Saturday|January 2, 2027',
    'Sunday|January 3, 2027',
  ],
  [
    'random-id',
    'Session 0b9d2c1e-7f3a-4c55-9e21-6a7b8c9d0e1f',
    'Session 5c1f2a9b-0d4e-4b6a-8c3d-1e2f3a4b5c6d',
    '0b9d2c1e-7f3a-4c55-9e21-6a7b8c9d0e1f',
    '5c1f2a9b-0d4e-4b6a-8c3d-1e2f3a4b5c6d',
  ],
  ['random-id', '<Box object at 0x7f3a9c01>', '<Box object at 0x7f11be40>', '0x7f3a9c01', '0x7f11be40'],
  ['path', 'Skills are in /home/ann/skills', 'Skills are in /home/runner/skills', 'ann', 'runner'],
  ['path', 'Work in C:\\Users\\ann', 'Work in C:\\Users\\bob', 'ann', 'bob'],
  ['timing', '12 passed in 0.31s', '12 passed in 0.58s', '31s', '58s'],
  ['white-space', 'One\nTwo', 'One\r\nTwo', '\n', '\r\n'],
  ['prompt', 'Be brief and kind', 'Be thorough and kind', 'brief', 'thorough'],
  ['prompt', 'On 3 May, be brief', 'On 4 May, be thorough', '3 May|brief', '4 May|thorough'],
  ['prompt', 'Use 91 examples', 'Use 97 examples', '91', '97'],
  [
    'prompt',
    'Answer and/or ask, see https://a.example/x',
    'Answer and/or ask, see https://a.example/y',
    'x',
    'y',
  ],
])('%s: %j becomes %j', async (cause, before, after, removed, added) => {
  const [recorded, sent] = [before, after].map((system) => openaiChat.request('Plan my day', { system }))
  const explanation = await explained(recorded, sent)
  expect(explanation).toMatchObject({ cause, changes: [{ path: 'messages[0].content', role: 'system' }] })
  expect([words(explanation.changes[0]!, 'removed'), words(explanation.changes[0]!, 'added')]).toEqual([
    removed,
    added,
  ])
})

test.each([
  ['cache-directory', 'README.md\nsrc', '.reprise\nREADME.md\nsrc', /--cache/],
  ['cache-directory', ' M a.ts', ' M a.ts\n?? .reprise/', /--cache/],
  ['date', '.reprise was made on 3 May', '.reprise was made on 4 May', /--clock/],
  ['order', 'a.ts\nb.ts\nc.ts', 'b.ts\nc.ts\na.ts', /Sort/],
  ['tool-output', '3 files changed', '4 files changed', /cache\.tool/],
])('%s: a tool gives %j, then %j', async (cause, before, after, remedy) => {
  const [recorded, sent] = [before, after].map((text) => openaiChat.request(withToolOutput(text)))
  expect(await explained(recorded, sent)).toMatchObject({ cause, remedy: expect.stringMatching(remedy) })
})

test('another file inside the workspace is not blamed on a path', async () => {
  const { run } = await world()
  const naming = (file: string) => [openaiChat.request(`Please read /srv/work/${file} now`)]
  const values = { workspace: '/srv/work' }
  await run(naming('a.ts'), {}, { values })
  expect((await run(naming('b.ts'), strict, { values })).report.explanations[0]!.cause).toBe('prompt')
  expect((await run(naming('a.ts'), strict)).report.explanations[0]!.cause).toBe('path')
})

describe.each(wires)('$name', (wire) => {
  test('names a changed model', async () => {
    const explanation = await explained(
      wire.request('Hello there'),
      wire.request('Hello there', { model: 'model-b' }),
    )
    expect(explanation.cause).toBe('model')
  })

  test("names a tool's changed output", async () => {
    const [recorded, sent] = ['3 files changed', '4 files changed'].map((text) =>
      wire.request(withToolOutput(text)),
    )
    expect(await explained(recorded, sent)).toMatchObject({
      cause: 'tool-output',
      changes: [{ role: 'tool' }],
    })
  })
})

test('names another upstream and another sample', async () => {
  const { run, provider } = await world()
  const other = await startProvider()
  const calls = [openaiChat.request('Hello')]
  await run(calls)

  const moved = (await run(calls, { ...strict, upstream: { openai: other.url } })).report.explanations[0]!
  expect(moved).toMatchObject({ cause: 'upstream', changes: [{ path: 'destination' }] })
  expect(provider.url).toContain(words(moved.changes[0]!, 'removed'))
  expect((await run(calls, { ...strict, sample: 'two' })).report.explanations).toMatchObject([
    { cause: 'sample', changes: [{ path: 'sample', kind: 'added' }] },
  ])
})

test('tells spent draws, an old entry, a damaged one, an uncached endpoint and a new request apart', async () => {
  const { run, cache } = await world()
  const pick = openaiChat.request('Pick a colour')
  const first = async (...args: Parameters<typeof run>) => (await run(...args)).report.explanations[0]!
  expect(await first([pick], strict)).toMatchObject({
    cause: 'empty-cache',
    reason: expect.stringContaining(cache),
  })
  const { keys } = await run([pick, pick])

  expect(await first([pick, pick, pick], strict)).toMatchObject({
    cause: 'draws-used-up',
    call: { number: 3 },
    reason: expect.stringMatching(/sent 3 times.*2 answers/),
    nearest: { id: `${keys[0]}-1` },
  })
  expect(await first([pick], { ...strict, maxAge: '0ms' })).toMatchObject({
    cause: 'expired',
    nearest: { id: keys[0] },
  })
  expect(await first([{ path: '/openai/v1/files', body: {} }], strict)).toMatchObject({
    cause: 'not-cacheable',
  })
  expect(await first([openaiChat.request('Translate this poem')], strict)).toMatchObject({
    cause: 'new',
    changes: [],
  })
  for (const file of entryFiles(cache)) writeFileSync(file, '{"format":')
  expect(await first([pick], strict)).toMatchObject({
    cause: 'damaged',
    remedy: expect.stringContaining(keys[0]!),
  })
})

test('says so when the same request failed while it was being recorded', async () => {
  const { run } = await world([{ status: 503, body: '{}' }])
  await run([openaiChat.request('Hello')])
  const { report } = await run([openaiChat.request('Hello')], strict)
  expect(report.explanations[0]!.notStoredEarlier).toContain('503')
})

test("one namespace is never explained against another's entries", async () => {
  const { run, env } = await world()
  await run([openaiChat.request('The secret plan is on 3 May')], { namespace: 'red' })
  const { report, log } = await run([openaiChat.request('The secret plan is on 4 May')], {
    ...strict,
    namespace: 'blue',
  })
  expect(JSON.stringify([report, await explainRun(log, { env })])).not.toContain('3 May')
})

describe('a run that went on live after its first miss', () => {
  const conversation = (system: string, reply: string) => {
    const turns: Turn[] = []
    return [1, 2, 3, 4].map((n) => {
      if (n > 1) turns.push({ role: 'assistant', text: `${reply} ${n}` })
      turns.push({ role: 'user', text: `Step ${n}` })
      return openaiChat.request([...turns], { system })
    })
  }

  test('has one explanation, against what was there before it', async () => {
    const { run, env } = await world()
    const { keys } = await run(conversation('Today is 3 May', 'Old'))
    const { log } = await run(conversation('Today is 4 May', 'New'))

    expect(await explainRun(log, { env })).toMatchObject([
      { cause: 'date', call: { number: 1 }, nearest: { id: keys[0] }, followers: [2, 3, 4] },
    ])
    const whole = await explainCall(log, 1, { env })
    const textWithout = (kind: string) =>
      whole.changes[0]!.segments.flatMap((each) => (each.kind === kind ? [] : each.text)).join('')
    expect(['added', 'removed'].map(textWithout)).toEqual(['Today is 3 May', 'Today is 4 May'])
  })

  test('separate conversations with the same change share an explanation', async () => {
    const { run } = await world()
    const on = (day: string) =>
      ['Plan a trip', 'Write a poem', 'Fix my bike'].map((text) =>
        openaiChat.request(text, { system: `Today is ${day}` }),
      )
    await run(on('3 May'))
    expect((await run(on('4 May'), strict)).report.explanations).toMatchObject([
      { alike: [2, 3], followers: [] },
    ])
  })

  test("a server's later miss is compared with what it recorded itself", async () => {
    const { open } = await world()
    const { send, reporter } = await open()
    const { key } = await send(openaiChat.request('Today is 3 May'))
    await send(openaiChat.request('Today is 4 May', { headers: { 'x-reprise-mode': 'strict' } }))
    const { explanations } = await reporter.finishCommand()
    expect(explanations).toMatchObject([{ cause: 'date', nearest: { id: key } }])
  })
})

test('a new line shows whole', async () => {
  const listing = (line: string) => openaiChat.request(withToolOutput(`total 2\n${line}-rw-r--r-- a.ts\n`))
  const { changes } = await explained(listing(''), listing('drwx------ src\n'))
  expect(words(changes[0]!, 'added')).toBe('drwx------ src\n')
})

test('a one-word change in a long text is shown with a little around it', async () => {
  const long = (word: string) =>
    openaiChat.request(`${'lorem ipsum '.repeat(200_000)}${word} ${'dolor sit '.repeat(200_000)}`)
  const { segments } = (await explained(long('oak'), long('elm'))).changes[0]!
  expect(segments.map(({ kind }) => kind)).toEqual(['gap', 'same', 'removed', 'added', 'same', 'gap'])
  expect(segments.map(({ text }) => text).join('').length).toBeLessThan(100)
})
