import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import {
  CLI,
  CLOSED_URL,
  contentsOf,
  entryFiles,
  filesUnder,
  openaiChat,
  ROOT,
  reprise,
  runCalls,
  SEND_CALLS,
  serve,
  start,
  startProvider,
  tempDir,
} from '../support/index.ts'

const wire = openaiChat
const river = wire.request('Name a river')
const STACK_TRACE = /^\s+at .*:\d+/m

describe('a bad request', () => {
  test('with malformed JSON gets a 400 that says so', async () => {
    const provider = await startProvider()
    const proxy = await serve({ provider })
    const whole = JSON.stringify(river.body)
    await proxy.send(river)

    for (const body of [
      whole.slice(0, -1),
      `${whole}x`,
      whole.replace(']', ',]'),
      whole.replace('river', 'ri\nver'),
      '',
      'model=a',
    ]) {
      const { status, text } = await proxy.send({ ...river, body })
      expect([status, text], body).toEqual([400, expect.stringContaining('JSON')])
    }
    expect(provider.requests).toHaveLength(1)
    expect((await proxy.send(river)).outcome).toBe('hit')
  })

  test('to an unknown route is told the routes and how to add one', async () => {
    const { status, text } = await (await serve()).send({ ...river, path: '/opnai/v1/chat/completions' })
    expect(status).toBeOneOf([400, 404])
    for (const word of ['opnai', 'openai', '--upstream']) expect(wire.errorMessageOf(text)).toContain(word)
  })

  test('to an unreachable upstream gets a 502 that names it', async () => {
    const proxy = await serve()
    const { status, text } = await proxy.send(river)
    expect(status).toBe(502)
    expect(wire.errorMessageOf(text)).toContain(new URL(CLOSED_URL).host)
    expect(wire.errorMessageOf(text)).toMatch(/refused/i)
    expect(entryFiles(proxy.cache)).toEqual([])
  })
})

describe('wrong usage exits with 2 and names the cause', () => {
  const program = ['--', process.execPath, '-p', '"started"']

  test.each([
    { args: ['run', '--mode', 'stricct', ...program], says: /read-write.*stricct/ },
    { args: ['run', ...program], env: { REPRISE_MODE: 'stricct' }, says: /read-write.*stricct/ },
    { args: ['run', '--mdoe', 'strict', ...program], says: /--mdoe/ },
    { args: ['run', '--upstream', 'openai', ...program], says: /NAME=URL/ },
    { args: ['run', '--upstream', 'openai=localhost:9', ...program], says: /http/ },
    { args: ['run', '--repeats', 'twice', ...program], says: /share.*twice/ },
    { args: ['run', '--max-body', 'lots', ...program], says: /--max-body/ },
    { args: ['run', '--cache', 'ftp://127.0.0.1:9/cache', ...program], says: /ftp/ },
    { args: ['run', '--max-age', '7', ...program], says: /needs a unit, as in 7d/ },
    { args: ['run', '--cache', ...program], says: /--cache.*value is missing/ },
    { args: ['run', '--sample', '--mode=strict', ...program], says: /--sample.*value is missing/ },
    { args: ['run', ...program.slice(1), '--mode', 'strict'], says: /--mode stands after the command/ },
    { args: ['run', 'node -p 1'], says: /Leave out the quotes/ },
    { args: ['run', '--', 'KEY=secret', 'node'], says: /KEY=…: .*Put variables before/ },
    { args: ['run', '--', join(ROOT, 'README.md')], says: /not executable/ },
    { args: ['python', 'agent.py'], says: /reprise run \[options\] -- COMMAND/ },
    { args: ['run'], says: /command/i },
    { args: ['serve', '--port', '99999'], says: /port/ },
    { args: ['serv'], says: /serve/ },
  ])('$args.0: $says', async ({ args, env, says }) => {
    const cwd = tempDir()
    const { status, stdout, stderr } = await reprise(args, { env, cwd })
    expect({ status, stdout, stderr }).toEqual({ status: 2, stdout: '', stderr: expect.stringMatching(says) })
    expect(stderr).not.toMatch(STACK_TRACE)
    expect(filesUnder(cwd)).toEqual([])
  })
})

test('--help and --version succeed', async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  expect(await reprise(['--version'])).toMatchObject({ status: 0, stdout: expect.stringContaining(version) })
  expect(await reprise(['run', '--help'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('--mode'),
  })
})

test('a command that does not exist is named', async () => {
  const { status, stderr } = await reprise(['run', '--', 'no-such-program'])
  expect(status).toBeOneOf([2, 127])
  expect(stderr).toContain('no-such-program')
  expect(stderr).not.toMatch(STACK_TRACE)
})

test('a port in use is named, with the option that changes it', async () => {
  const { port } = new URL((await startProvider()).url)
  const { status, stderr } = await reprise(['serve', '--port', port])
  expect(status).not.toBe(0)
  expect(stderr).toMatch(new RegExp(`${port}.*--port`, 's'))
  expect(stderr).not.toMatch(STACK_TRACE)
})

describe('a store that fails', () => {
  test.each(['read-write', 'record'])(
    'on a full disk delivers the answer in %s mode, exits with 4 and loses nothing',
    async (mode) => {
      const long = 'word '.repeat(40_000)
      const provider = await startProvider([{}, { text: long }])
      const cwd = tempDir()
      await runCalls([river], { provider, cwd })
      const before = contentsOf(join(cwd, '.reprise/answers'))

      // A limit on file size fails a write halfway, as a full disk does, and needs no privileges.
      const limited = ['-c', 'ulimit -f 64 && exec "$@"', 'sh', process.execPath, CLI]
      const input = JSON.stringify([mode === 'record' ? river : wire.request('Name a lake')])
      const run = start('sh', [...limited, 'run', '--mode', mode, '--', process.execPath, SEND_CALLS], {
        provider,
        cwd,
        input,
      })
      const { status, stdout, stderr } = await run.finished

      expect(wire.textOf(JSON.parse(stdout).text)).toBe(long)
      expect([status, stderr]).toEqual([4, expect.stringMatching(/EFBIG|too large/)])
      expect(contentsOf(join(cwd, '.reprise/answers'))).toEqual(before)
    },
  )

  test('is passed by with a warning, except in strict mode, which blames it and calls nobody', async () => {
    const provider = await startProvider()
    const cwd = tempDir({ 'notes.txt': 'a file, where a directory should be' })
    const inMode = (mode: string) =>
      runCalls([river], { provider, cwd, args: ['--cache', 'notes.txt', '--mode', mode] })

    const strict = await inMode('strict')
    expect(strict.status).not.toBe(0)
    expect(strict.stderr).toMatch(/ENOTDIR|not a directory/)
    expect(provider.requests).toEqual([])

    expect(await inMode('read-write')).toMatchObject({
      status: 4,
      answers: [{ status: 200 }],
      stderr: expect.stringContaining('notes.txt'),
    })
    expect(Object.values(contentsOf(cwd))).toEqual(['a file, where a directory should be'])
  })

  test('to keep a run log does not stop the run', async () => {
    const env = { XDG_STATE_HOME: join(tempDir({ file: '' }), 'file') }
    expect(await runCalls([river], { provider: await startProvider(), env })).toMatchObject({
      status: 0,
      answers: [{ status: 200 }],
    })
  })
})
