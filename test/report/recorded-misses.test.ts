import { randomBytes } from 'node:crypto'
import { rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { logsFolder } from '../../src/report/log/log-files.ts'
import { explainRun } from '../../src/report/misses/explain.ts'
import { forkOf } from '../../src/report/misses/fork.ts'
import { renderReport } from '../../src/report/report-text.ts'
import { chat } from '../commands/project.ts'
import { filesUnder, openaiChat } from '../support/index.ts'
import { strict, world } from './support.ts'

const ADVICE = '--mode read-write'
const ask = (model: string) => openaiChat.request('Name a river', { model })

test('a remedy says to record only what nobody has tried to record', async () => {
  const { run, env } = await world((_, index) => (index === 3 ? { status: 500, body: '{}' } : {}))
  const remedyOf = async ({ log }: Awaited<ReturnType<typeof run>>) =>
    (await explainRun(log, { env }))[0]!.remedy
  await run([ask('a')])
  const refused = await run([ask('b')], strict)
  expect(await remedyOf(refused)).toContain(ADVICE)
  expect(await remedyOf(await run([ask('b')], { mode: 'read' }))).toContain(ADVICE)

  expect(await remedyOf(await run([ask('b')]))).toBe(
    'Ask for the recorded model. This run recorded the answer, so the same request now hits.',
  )
  expect(await remedyOf(refused)).toBe('Ask for the recorded model.')
  expect(await remedyOf(await run([ask('c')]))).toMatch(/could not record it: the provider gave an error/)
  expect(await remedyOf(await run([ask('a'), ask('a')]))).not.toContain(ADVICE)
})

test("a model's name starts no line of its own in the report, where CI could take it for a command", async () => {
  const { report } = await (await world()).run([ask('x\n::error::y')])
  expect(renderReport(report)).toContain('No price is known for x\\n::error::y.')
})

const LONG = 'lorem ipsum '.repeat(50_000)

test('a log does not copy a very long part that the cache holds, and its misses are still explained', async () => {
  const { run, env, cache } = await world()
  await run([chat(`${LONG}on 3 May`)])
  const { log } = await run([chat(`${LONG}on 4 May`), chat(`${LONG}on 4 May`, 'And then?')])
  for (const file of filesUnder(env.XDG_STATE_HOME)) expect(statSync(file).size).toBeLessThan(20_000)
  expect(await explainRun(log, { env })).toMatchObject([{ cause: 'date', followers: [2] }])

  rmSync(`${cache}/shared`, { recursive: true })
  expect(await explainRun(log, { env })).toMatchObject([{ cause: 'unknown', changes: [], followers: [2] }])
})

test('that part is logged after all for a later request that is not stored', async () => {
  const { run } = await world((_, index) => (index === 1 ? { status: 500, body: '{}' } : {}))
  const { log, keys } = await run([chat(LONG), chat(LONG, 'And then?'), chat(LONG, 'Go on')])
  expect(log.request(keys[1]!)!.messages[0]!.text.length).toBeGreaterThan(LONG.length)
})

test('a log holds each turn once, though the time in the system prompt changes with every call', async () => {
  const { run, env } = await world()
  const turns = Array.from({ length: 20 }, (_, i) => `Turn ${i}: ${'so it goes '.repeat(500)}`)
  const calls = turns.map((_, i) => chat(`It is 09:${10 + i}`, ...turns.slice(0, i + 1)))
  const { log, keys } = await run(calls, strict)
  const { size } = statSync(join(logsFolder(env), log.id, 'requests.jsonl'))
  expect(size).toBeLessThan(2 * turns.join().length)
  for (const [i, key] of keys.entries())
    expect(log.request(key)!.messages.map(({ text }) => JSON.parse(text))).toEqual(
      (calls[i]!.body as { messages: unknown[] }).messages,
    )
})

test("a run's report explains a refused request that is too long to hold in memory", async () => {
  const { run, open } = await world()
  const on = (day: string) => chat(`${'so it goes '.repeat(100_000)}on ${day}`)
  await run([on('3 May')])
  const { engine, reporter, send } = await open(strict)
  const attempt = engine.openRun({})
  await send(on('4 May'), attempt)
  expect((await reporter.finish(attempt)).explanations).toMatchObject([{ cause: 'date' }])
})

test('a batch whose passages all changed a little is compared with its own recording', async () => {
  const data = Array.from({ length: 12 }, (_, index) => ({ index, embedding: [0.5] }))
  const { run } = await world(() => ({
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ data }),
  }))
  const batch = (topic: string, ending = '') => ({
    path: '/openai/v1/embeddings',
    body: {
      model: 'text-embedding-3-small',
      input: Array.from(
        { length: 12 },
        (_, i) => `Passage ${i} of the guide is on ${topic} ${topic}${ending}`,
      ),
    },
  })
  const { keys } = await run(['rivers', 'mountains', 'deserts'].map((topic) => batch(topic)))
  const { report } = await run([batch('rivers', '.')], strict)
  expect(report.explanations).toMatchObject([{ nearest: { id: keys[0] } }])
})

test.each([
  [
    'a data URL',
    (data: string) => ({ type: 'image_url', image_url: { url: `data:image/png;base64,${data}` } }),
  ],
  ['bare base64', (data: string) => ({ type: 'input_audio', input_audio: { format: 'wav', data } })],
])('a changed file in %s is named as the cause, and shown by its size and digest', async (_, partOf) => {
  const { run, env } = await world()
  const describe = (text: string) => {
    const content = [{ type: 'text', text }, partOf(randomBytes(300_000).toString('base64'))]
    return { ...chat(text), body: { model: 'gpt-4o', messages: [{ role: 'user', content }] } }
  }
  const recorded = await run([describe('What is on the screen?')])
  const { log } = await run([describe('What is on the screen?'), describe('Transcribe, please')], strict)
  const [changed, other] = await explainRun(log, { env })
  expect([changed!.cause, other!.cause]).toEqual(['file', 'new'])
  expect(changed!.changes[0]!.segments.map(({ text }) => text).join('')).toContain('300.0 KB, digest ')
  expect((await forkOf(recorded.log, log)).difference!.cause).toBe('file')
})
