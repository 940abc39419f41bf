import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { openaiChat, reprise, runCalls, serve, type Turn, tempDir } from '../support/index.ts'
import { strict, world } from './support.ts'

const on = (day: string) => openaiChat.request('Plan my day', { system: `Today is ${day}` })

function conversation(...questions: string[]) {
  const turns: Turn[] = []
  return questions.map((text) => {
    turns.push({ role: 'user', text })
    const call = openaiChat.request([...turns], { model: 'gpt-4o' })
    turns.push({ role: 'assistant', text: 'Done' })
    return call
  })
}

test('why names the entry, the field, both values and the remedy, from any directory', async () => {
  const { provider, cwd, env } = await world()
  const { answers } = await runCalls([on('3 May')], { provider, cwd, env })
  await runCalls([on('4 May')], { cwd, env, args: ['--mode', 'strict'] })

  const { status, stdout } = await reprise(['why'], { env })
  expect(status).toBe(0)
  expect(stdout).toContain(answers[0]!.key!.slice(0, 12))
  expect(stdout).toMatch(
    /messages\[0\]\.content[^]*Today is \[-3 May-\][^]*Today is \{\+4 May\+\}[^]*--clock/,
  )
  expect(stdout).not.toContain('\x1b')
  expect((await reprise(['why'], { env: { ...env, FORCE_COLOR: '1' } })).stdout).toContain('\x1b[32m')
  expect(JSON.parse((await reprise(['why', '--json'], { env })).stdout)).toMatchObject({
    misses: 1,
    unexplained: 0,
    explanations: [{ cause: 'date', nearest: { id: answers[0]!.key } }],
  })
})

test('why takes a cache that starts with ~, as the run did', async () => {
  const { provider, cwd, env: base } = await world()
  const env = { ...base, HOME: tempDir() }
  await runCalls([on('3 May')], { provider, cwd, env, args: ['--cache=~/recordings'] })
  await runCalls([on('4 May')], { cwd, env, args: ['--mode', 'strict'] })
  expect((await reprise(['why', '--cache=~/recordings'], { env })).stdout).toMatch(/refused: a date/)
})

test('why explains a miss of a server that is still running', async () => {
  const { provider, env } = await world()
  const proxy = await serve({ provider, env })
  await proxy.send(on('3 May'))
  await proxy.send({ ...on('4 May'), headers: { 'x-reprise-mode': 'strict' } })
  expect((await reprise(['why'], { env })).stdout).toMatch(/Call 2 was refused: a date/)
})

test('a JSON report works where neither its log nor its cache is', async () => {
  const { run, cache } = await world()
  const file = join(tempDir(), 'report.json')
  await run([on('3 May')])
  await run([on('4 May')], { report: file })
  expect(statSync(file).mode & 0o077).toBe(0)
  rmSync(cache, { recursive: true })
  writeFileSync(file, `\ufeff${readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}`)

  const env = { XDG_STATE_HOME: tempDir() }
  expect((await reprise(['why', file], { env })).stdout).toMatch(/3 May[^]*4 May/)
  expect((await reprise(['why', file, '--call', '1'], { env })).stdout).toMatch(/3 May[^]*4 May/)
  expect((await reprise(['runs', file], { env })).stdout).toContain('0 of 1 call')
})

test('diff shows the shared calls, the first that differs, and the cost after it', async () => {
  const { run, env } = await world()
  const a = await run(conversation('Start', 'Read it', 'Use tabs please'))
  const b = await run(conversation('Start', 'Read it', 'Use spaces please', 'Finish'))
  const replay = await run(conversation('Start', 'Read it', 'Use tabs please'), strict)
  const diff = async (...args: string[]) => (await reprise(['diff', ...args], { env })).stdout

  expect(await diff(replay.log.id, b.log.id)).toMatch(
    /share 2 calls[^]*messages\[4\]\.content[^]*\[-tabs-\][^]*\{\+spaces\+\}/,
  )
  expect(JSON.parse(await diff(replay.log.id, b.log.id, '--json'))).toMatchObject({
    shared: 2,
    sides: [
      {
        call: { number: 3 },
        after: { calls: 1, spent: { dollars: 0 }, saved: { dollars: expect.closeTo(0.0006, 9) } },
      },
      { call: { number: 3 }, after: { calls: 2, spent: { dollars: expect.closeTo(0.0012, 9) } } },
    ],
  })
  expect(await diff(a.log.id, replay.log.id)).toContain('do not part')
  expect(await diff((await run(conversation('Start'))).log.id, a.log.id)).toContain('only B makes this call')
})

test('runs lists the latest first, with names as text', async () => {
  const { run, open, env } = await world()
  await run([on('3 May')])
  const instance = await open(strict)
  instance.reporter.begin('agent \x1b[2J\u009b')
  await instance.send(on('4 May'))
  await instance.close()

  const { stdout } = await reprise(['runs'], { env })
  expect(stdout).toMatch(/strict .* 1 refused +agent.*\n.*read-write .* ok /)
  const json = (await reprise(['runs', '--json', '--limit', '1'], { env })).stdout
  expect(JSON.parse(json)).toMatchObject([{ name: 'agent \x1b[2J\u009b', refused: 1, state: 'ended' }])
  expect(stdout + json).not.toMatch(/[\x1b\u009b]/)
})

test.each([
  [['why'], /No run is logged.*reprise run/],
  [['why', 'nothing'], /no run or report file "nothing"/],
  [['why', 'other.json'], /not a JSON report.*--report/],
  [['why', 'newer.json'], /newer release/],
  [['why', '--call', 'x'], /--call must be/],
  [['diff', 'one'], /missing required argument/],
  [['runs', '--limit', '0'], /--limit must be/],
])('%j is wrong usage', async (args, message) => {
  const cwd = tempDir({ 'other.json': '{"hits":1}', 'newer.json': '{"format":99}' })
  const { status, stderr } = await reprise(args, { cwd, env: { XDG_STATE_HOME: tempDir() } })
  expect([status, stderr]).toEqual([2, expect.stringMatching(message)])
})
