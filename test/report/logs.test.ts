import { appendFileSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { JOURNAL_BYTES, logsFolder, MOST_LOGS } from '../../src/report/log/log-files.ts'
import { entriesUsed, listRuns, readRun, whyIncomplete } from '../../src/report/log/runs.ts'
import { exitStatusOf } from '../../src/report/report.ts'
import { cleanUp, contentsOf, filesUnder, openaiChat, serve, type Turn, tempDir } from '../support/index.ts'
import { strict, world } from './support.ts'

const ask = (text: string) => openaiChat.request(text)

test('a log names the cache, the entries used and how the command ended', async () => {
  const { run, cache, env } = await world()
  await run([ask('one')], { namespace: 'team' })
  const { log, keys } = await run([ask('one'), ask('two'), ask('two')], { namespace: 'team' })

  expect(log).toMatchObject({
    state: 'ended',
    exitStatus: 0,
    caches: [{ location: expect.stringContaining(cache), namespace: 'team' }],
  })
  expect(entriesUsed(log)).toEqual({ hit: new Set([keys[0]]), stored: new Set([keys[1], `${keys[1]}-1`]) })
  expect(entriesUsed(log, '/elsewhere').hit.size).toBe(0)
  expect(whyIncomplete(log)).toBeUndefined()
  expect(readRun(log.id.slice(0, -2), env).id).toBe(log.id)
  expect(() => readRun('2', env)).toThrow(/2 runs start with/)
  expect(() => readRun('../..', env)).toThrow(/no run/)
})

test('a failed, refused, running or killed run is not taken for whole', async () => {
  const { run, open, env, provider } = await world()
  const failing = await open()
  await failing.send(ask('one'))
  await vi.waitFor(() => expect(readRun(undefined, env).calls()).toHaveLength(1), 10_000)
  expect(whyIncomplete(readRun(undefined, env))).toMatch(/still running/)
  expect(whyIncomplete(readRun((await failing.reporter.finishCommand(7)).id, env))).toMatch(/status 7/)
  expect(whyIncomplete((await run([ask('two')], strict)).log)).toMatch(/strict/)

  const own = { XDG_STATE_HOME: tempDir() }
  const proxy = await serve({ provider, env: own })
  await proxy.send(ask('one'))
  await vi.waitFor(() => readRun(undefined, own), 10_000)
  await proxy.kill()
  expect(readRun(undefined, own).state).toBe('cut-short')
})

test('a report counts the processes inside it, and not those beside it', async () => {
  const { open, env } = await world()
  const outer = await open()
  const shared = { ...outer.reporter.begin('npm test'), XDG_STATE_HOME: tempDir() }
  const [nested, sibling] = [await open({}, shared), await open({}, shared)]
  const worker = await open(strict, nested.reporter.begin('nested'))
  await outer.send(ask('Today is 3 May'))
  await sibling.send(ask('sibling'))
  await sibling.close()
  await worker.send(ask('Today is 4 May'))

  expect(await nested.reporter.finishCommand(0)).toMatchObject({ calls: 1, refused: 1 })
  const report = await outer.reporter.finishCommand(0)
  expect(report).toMatchObject({ name: 'npm test', calls: 3, stored: 2, explanations: [{ cause: 'date' }] })
  expect(exitStatusOf(report)).toBe(3)
  expect(listRuns({ env })).toMatchObject([{ name: 'npm test', state: 'ended', totals: { calls: 3 } }])
})

test("a child's calls keep their place in the log when its clock is pinned", async () => {
  const { open, env } = await world()
  const outer = await open()
  const inner = await open({}, outer.reporter.begin('npm test'))
  const first = await outer.send(ask('one'))
  outer.reporter.log.flush()
  vi.setSystemTime('2001-01-01')
  const second = await inner.send(ask('two')).finally(() => vi.useRealTimers())
  await inner.close()
  const calls = readRun(undefined, env).calls()
  expect(new Set(calls.map(({ key }) => key))).toEqual(new Set([first.key, second.key]))
  expect(Math.abs(calls[1]!.at - calls[0]!.at)).toBeLessThan(60_000)
})

test('processes with one command id share a log, whatever that id holds', async () => {
  const { open, env } = await world()
  for (const text of ['one', 'two']) {
    const attempt = await open({}, {}, '../sweep 7')
    await attempt.send(ask(text))
    await attempt.close()
  }
  expect(readRun('../sweep 7', env).calls()).toHaveLength(2)
  expect(readdirSync(join(env.XDG_STATE_HOME, 'llm-reprise'))).toEqual(['runs'])
})

test('with an unwritable state directory, inner strict misses still fail the command and are explained', async () => {
  const { open, run } = await world()
  await run([ask('Today is 3 May')])
  const broken = { XDG_STATE_HOME: join(tempDir({ file: '' }), 'file') }
  const outer = await open({}, broken)
  const inner = await open(strict, { ...broken, ...outer.reporter.begin('npm test') })
  expect((await outer.send(ask('Hello'))).status).toBe(200)
  await inner.send(ask('Today is 4 May'))
  expect(await outer.reporter.finishCommand(0)).toMatchObject({
    calls: 2,
    refused: 1,
    logId: undefined,
    explanations: [{ cause: 'date' }],
  })
  expect(outer.warnings.filter((each) => each.includes('REPRISE_STATE_DIR'))).toHaveLength(1)

  const alone = await open(strict, broken)
  await alone.send(ask('Today is 4 May'))
  expect(await alone.reporter.finishCommand(0)).toMatchObject({
    refused: 1,
    explanations: [{ cause: 'date' }],
  })
})

test('a full log drops its oldest calls, keeps its totals, and still holds whole recent requests', async () => {
  const bounds = { ...JOURNAL_BYTES }
  cleanUp(() => Object.assign(JOURNAL_BYTES, bounds))
  Object.assign(JOURNAL_BYTES, { calls: 2000, requests: 4000 })
  const { run, env } = await world()
  const calls = Array.from({ length: 100 }, (_, i) =>
    openaiChat.request(`Question ${i}`, { system: 'Be brief' }),
  )
  const { report, log, keys } = await run(calls, strict)

  expect(report).toMatchObject({ calls: 100, refused: 100 })
  expect(log.calls().length).toBeLessThan(20)
  expect(log.calls().at(-1)).toMatchObject({ number: 100, key: keys[99] })
  expect(log.request(keys[99]!)?.messages).toHaveLength(2)
  expect(whyIncomplete({ ...log, totals: { ...log.totals, refused: 0 } })).toMatch(/holds only/)
  for (const file of filesUnder(logsFolder(env))) expect(statSync(file).size).toBeLessThan(5000)
})

test('only the latest logs are kept', async () => {
  const { open, env } = await world()
  for (let i = 0; i < MOST_LOGS + 5; i++) {
    const instance = await open()
    instance.reporter.begin(`command ${i}`)
    await instance.close()
  }
  expect(readdirSync(logsFolder(env))).toHaveLength(MOST_LOGS)
})

test('a turn is logged once, and a torn line loses nothing else', async () => {
  const { open, env } = await world()
  const { send, reporter } = await open(strict)
  const turns: Turn[] = []
  for (let i = 0; i < 20; i++) {
    turns.push({ role: 'user', text: `marker-${i}-` })
    await send(openaiChat.request(turns))
    appendFileSync(join(reporter.log.folder, 'calls.jsonl'), '\n{"writer":"cut')
  }
  expect(
    Object.values(contentsOf(logsFolder(env)))
      .join()
      .match(/marker-0-/g),
  ).toHaveLength(1)
  expect(readRun(undefined, env).calls()).toHaveLength(20)
  writeFileSync(join(reporter.log.folder, 'other.json'), '')
  expect(readRun(undefined, env).state).toBe('cut-short')
})

test('logs and reports are private and hold no credential', async () => {
  const { open, env, cwd } = await world()
  const secret = 'sk-marker-0123456789abcdef'
  const file = join(cwd, 'report.json')
  const instance = await open({ ...strict, report: file, sample: secret }, { OPENAI_API_KEY: secret })
  instance.reporter.begin(`agent --key ${secret}`)
  const run = instance.engine.openRun({ name: `test with ${secret}` })
  await instance.send(
    openaiChat.request(`My key is ${secret}`, { apiKey: secret, headers: { 'openai-beta': secret } }),
    run,
  )
  await instance.send({ path: `/openai/v1/${secret}/files?key=other-marker`, body: {} }, run)
  await instance.close()

  const written = { ...contentsOf(env.XDG_STATE_HOME), ...contentsOf(cwd) }
  expect(written[file]).toContain('My key is')
  expect(JSON.stringify(written)).not.toContain('marker')
  if (process.platform === 'win32') return
  for (const path of [logsFolder(env), ...filesUnder(env.XDG_STATE_HOME)])
    expect(statSync(path).mode & 0o077).toBe(0)
})
