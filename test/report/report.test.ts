import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { exitStatusOf, renderReport } from '../../src/report/reporter.ts'
import { anthropic, gate, openaiChat, plainReply, tempDir } from '../support/index.ts'
import { strict, world } from './support.ts'

/** gpt-4o lists at $2.50 and $10 for a million tokens in and out. */
const ask = (text: string, options = {}) => openaiChat.request(text, { model: 'gpt-4o', ...options })
const many = (count: number) => Array.from({ length: count }, (_, i) => ask(`Question ${i}`))
const dollarEach = () => ({ usage: { input: 0, output: 100_000 } })

test.each(['recorded', 'zero'] as const)('spent stays apart from saved, with --usage %s', async (usage) => {
  const { run } = await world(() => sleep(300, {}))
  const calls = [
    ask('Hello'),
    ask('Hello', { stream: true, extra: { stream_options: { include_usage: true } } }),
  ]
  const recording = (await run(calls)).report
  expect(recording.spent).toMatchObject({
    calls: 2,
    inputTokens: 240,
    outputTokens: 60,
    dollars: expect.closeTo(0.0012, 9),
  })
  expect(recording.spent.ms).toBeGreaterThanOrEqual(590)
  expect(recording.saved).toMatchObject({ calls: 0, dollars: 0, ms: 0 })

  const replay = (await run([...calls, ...calls], { usage, repeats: 'share' })).report
  expect(replay).toMatchObject({
    servedRate: 1,
    warning: undefined,
    spent: { calls: 0, inputTokens: 0, dollars: 0 },
  })
  expect(replay.saved).toMatchObject({
    calls: 4,
    inputTokens: 480,
    dollars: expect.closeTo(0.0024, 9),
    ms: 2 * recording.spent.ms,
  })
})

test('each call is priced in its own tier', async () => {
  const { run } = await world([300_000, 150_000, 150_000].map((input) => ({ usage: { input, output: 0 } })))
  const { report } = await run(
    ['a', 'b', 'c'].map((text) => anthropic.request(text, { model: 'claude-sonnet-4-5' })),
  )
  // $3 a million, and $6 for a prompt of over 200,000.
  expect(report.spent.dollars).toBeCloseTo(0.3 * 6 + 0.3 * 3, 9)
})

test('an unknown price or count is unknown, never free', async () => {
  const uncounted = JSON.stringify({ ...JSON.parse(plainReply(openaiChat).body), usage: undefined })
  const { run } = await world([{}, {}, { body: uncounted }])
  const alone = (await run([ask('one', { model: 'house-model' })])).report
  expect(alone).toMatchObject({ spent: { dollars: null, inputTokens: 120 }, unknownModels: ['house-model'] })
  expect(renderReport(alone)).toMatch(/spent .* unknown/)

  const { report } = await run([ask('two'), ask('three')])
  expect(report).toMatchObject({ spent: { unpriced: 1 }, uncounted: 1 })
  expect(renderReport(report)).toContain('$0.0006 + unknown')
})

test('counting tokens has no cost to be unknown, and no limit stops it', async () => {
  const { run } = await world(() => ({ body: '{"input_tokens":9}' }))
  const counting = { ...anthropic.request('Hello'), path: '/anthropic/v1/messages/count_tokens' }
  const { report } = await run([counting, counting], { maxCost: 0 })
  expect(report).toMatchObject({
    stored: 1,
    hits: 1,
    uncounted: 0,
    saved: { dollars: 0 },
    spent: { dollars: 0 },
  })
})

test('the warning is for under a fifth of the calls that were looked up', async () => {
  const { run, cache } = await world()
  const warning = async (...args: Parameters<typeof run>) => (await run(...args)).report.warning
  expect(await warning(many(1))).toMatchObject({
    kind: 'empty-cache',
    message: expect.stringContaining(cache),
  })
  expect(await warning(many(5), { mode: 'read' })).toBeUndefined()
  expect(await warning(many(6), { mode: 'read' })).toMatchObject({
    kind: 'low-rate',
    message: expect.stringContaining('1 of 6'),
  })
  expect(await warning(many(6), { mode: 'off' })).toBeUndefined()
  expect(await warning(many(6), { mode: 'record' })).toBeUndefined()
})

test('it lists the calls that will not replay, by reason', async () => {
  const { run } = await world([{ status: 503, body: '{}' }, { status: 429, body: '{}' }, { body: '{}' }])
  const { report } = await run([...many(2), { path: '/openai/v1/files', body: {} }])
  expect(report.unreplayable).toMatchObject([
    { reason: 'failed', calls: 2 },
    { reason: 'not-cacheable', calls: 1 },
  ])
  expect(report.spent.calls).toBe(0)
  expect(renderReport(report)).toMatch(/2 calls will not replay.*503[^]*1 call will not replay.*\/v1\/files/)
})

test('runs side by side get their own reports', async () => {
  const { engine, reporter, send } = await (await world()).open()
  const [a, b] = [engine.openRun({ name: 'a' }), engine.openRun({ name: 'b', mode: 'strict' })]
  await Promise.all([send(ask('one'), a), send(ask('two'), b), send(ask('three'), a)])
  expect(await reporter.finish(a)).toMatchObject({ name: 'a', calls: 2, refused: 0, explanations: [] })
  expect(await reporter.finish(b)).toMatchObject({ calls: 1, refused: 1, explanations: [{ prompt: 'two' }] })
  expect(reporter.counts().calls).toBe(3)
})

describe('--report', () => {
  test('recorded text stays text in Markdown', async () => {
    const { run, cwd } = await world()
    const hostile = (word: string) => ask(`\n\`\`\`\n<img src=x> [a](b) \`${word}\``, { model: '<b>|[m](n)' })
    await run([hostile('oak')])
    await run(
      [hostile('oak'), hostile('elm')],
      { ...strict, report: join(cwd, 'out/summary.md') },
      { name: '</summary>`' },
    )

    const markdown = readFileSync(join(cwd, 'out/summary.md'), 'utf8')
    expect(markdown).toMatch(/^\| saved \| 1 \| 120 \| 30 \| unknown/m)
    expect(markdown).toMatch(/^\+ .*\{\+elm\+\}/m)
    const outsideCode = markdown
      .replace(/^```diff\n[^]*?^```$/gm, '')
      .replace(/(?<![\\`])(`+) .*? \1(?!`)/g, '')
    expect(outsideCode.replace(/\\./g, '')).not.toMatch(/[<[`]/)
  })

  test('a file that cannot be written fails the command and loses no report', async () => {
    const { run } = await world()
    const { report } = await run(many(1), { report: join(tempDir({ file: '' }), 'file/report.json') })
    expect(report).toMatchObject({ stored: 1, fileError: expect.stringContaining('--report') })
    expect(exitStatusOf(report)).toBe(1)
  })
})

describe('--max-cost', () => {
  test('stops live calls once it is spent, and still serves hits', async () => {
    const { run, provider } = await world(dollarEach)
    const { report, answers } = await run([...many(4), ask('Question 0')], { maxCost: 1.5, repeats: 'share' })
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 400, 400, 200])
    expect(JSON.parse(answers[2]!.text).error.code).toBe('reprise_max_cost')
    expect(provider.requests).toHaveLength(2)
    expect(report).toMatchObject({ stored: 2, stopped: 2, spent: { dollars: 2 } })
    expect(exitStatusOf(report)).toBe(3)
    expect((await run(many(4), { maxCost: 5 })).report).toMatchObject({ hits: 2, stored: 2, stopped: 0 })
  })

  test('holds in a pipeline with no cache', async () => {
    const { run } = await world(dollarEach)
    const { answers } = await run(many(2), { maxCost: 1, steps: () => [] })
    expect(answers.map(({ status }) => status)).toEqual([200, 400])
  })

  test('a burst of calls does not outrun it', async () => {
    const { open, provider } = await world(dollarEach)
    const { send } = await open({ maxCost: 4.5 })
    await Promise.all(many(40).map((call) => send(call)))
    expect(provider.requests).toHaveLength(5)
  })

  test('with money left, calls run side by side', async () => {
    const held = gate()
    const { open, provider } = await world((_, index) =>
      index === 0 ? dollarEach() : held.passed.then(dollarEach),
    )
    const { send } = await open({ maxCost: 100 })
    const answers = Promise.all(many(10).map((call) => send(call)))
    await provider.received(10)
    held.release()
    expect((await answers).map(({ status }) => status)).toEqual(Array(10).fill(200))
  })

  test("a command's processes share it", async () => {
    const { open } = await world(dollarEach)
    const outer = await open({ maxCost: 1 })
    const inner = await open({ maxCost: 1 }, outer.reporter.begin('npm test'))
    expect((await inner.send(ask('one'))).status).toBe(200)
    expect((await outer.send(ask('two'))).status).toBe(400)
  })

  test('a model with no price gets one call, and an error is free', async () => {
    const { run } = await world([{ status: 500, body: '{}' }])
    const { answers } = await run(
      ['a', 'b', 'c'].map((text) => ask(text, { model: 'house-model' })),
      { maxCost: 100 },
    )
    expect(answers.map(({ status }) => status)).toEqual([500, 200, 400])
    expect(answers[2]!.text).toContain('no known price')
  })

  test('an answer with no token counts is charged by its length', async () => {
    const whole = JSON.parse(plainReply(openaiChat, { text: 'word '.repeat(80_000) }).body)
    const { run } = await world(() => ({ body: JSON.stringify({ ...whole, usage: undefined }) }))
    expect((await run(many(2), { maxCost: 1 })).answers.map(({ status }) => status)).toEqual([200, 400])
  })
})

test("hits on MAS's entries, the pipeline's notes and a provider's advice are all told", async () => {
  const { engine, reporter, recordings } = await (await world()).open()
  const call = {
    run: engine.root,
    startedAt: Date.now(),
    mode: 'read-write',
    method: 'POST',
    destination: 'http://127.0.0.1:9',
    protocol: 'openai-chat',
    model: 'gpt-4o',
    request: undefined,
    recordings,
    error: undefined,
  } as const
  const hit = {
    kind: 'hit',
    draw: 0,
    usage: undefined,
    timing: { firstByteMs: 0, totalMs: 0 },
    refusal: false,
  } as const
  for (const foreign of [true, true, false]) reporter.call({ ...call, outcome: { ...hit, foreign } })
  const live = { status: 404, advice: 'Send store: false.', notStored: { why: 'failed' } } as const
  for (const draw of [0, 1]) reporter.call({ ...call, outcome: { kind: 'miss', why: 'absent', draw, live } })
  reporter.log.summary.notes.push('A step was skipped.')

  const report = await reporter.finishCommand(0)
  expect(report).toMatchObject({ hits: 3, foreign: 2, advice: ['Send store: false.'] })
  expect(renderReport(report)).toMatch(
    /2 hits came from entries that MAS wrote[^]*A step was skipped[^]*Send store: false/,
  )
})
