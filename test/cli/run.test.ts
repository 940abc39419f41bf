import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { describe, expect, test } from 'vitest'
import {
  CLI,
  entryFiles,
  gate,
  openaiChat,
  type ProcessOptions,
  reprise,
  runCalls,
  SEND_CALLS,
  start,
  startProvider,
  startReprise,
  streamReply,
  tempDir,
} from '../support/index.ts'

const river = openaiChat.request('Name a river')
const node = (script: string, ...args: string[]) => ['--', process.execPath, '-e', script, '--', ...args]

async function childEnv(args: string[], options?: ProcessOptions) {
  return JSON.parse(
    (await reprise(['run', ...args, ...node('console.log(JSON.stringify(process.env))')], options)).stdout,
  )
}

describe('the program', () => {
  test('gets its arguments whole, and its exit status is passed on', async () => {
    const args = ['two words', '--mode', '$HOME', '"quoted"', '*', '']
    const script = 'console.log(JSON.stringify(process.argv.slice(1))); process.exit(7)'
    expect(await reprise(['run', ...node(script, ...args)])).toMatchObject({
      status: 7,
      stdout: `${JSON.stringify(args)}\n`,
    })
  })

  test('has standard input and output to itself', async () => {
    const { stdout } = await reprise(['run', ...node('process.stdin.pipe(process.stdout)')], {
      input: 'piped through',
    })
    expect(stdout).toBe('piped through')
  })

  test('finds the proxy in the variables that SDKs read', async () => {
    const env = await childEnv([])
    expect(env.REPRISE_URL).toMatch(/^http:\/\/127\.0\.0\.1:\d+/)
    expect(env).toMatchObject({
      OPENAI_BASE_URL: `${env.REPRISE_URL}/openai/v1`,
      OPENAI_API_BASE: `${env.REPRISE_URL}/openai/v1`,
      ANTHROPIC_BASE_URL: `${env.REPRISE_URL}/anthropic`,
    })
  })

  test('is the only one that can use the proxy, by a path that is new each time', async () => {
    const script = `
      const { origin, pathname } = new URL(process.env.REPRISE_URL)
      const post = (url) => fetch(url, { method: 'POST', body: process.argv[1] }).then(({ status }) => status)
      const guesses = [origin, origin + pathname.slice(0, -1), origin + pathname + '0']
      const urls = guesses.flatMap((base) => [base + '${river.path}', base + '/_reprise/runs'])
      Promise.all(urls.map(post)).then((statuses) => console.log(...new Set(statuses)))`
    const provider = await startProvider()
    const { stdout } = await reprise(['run', ...node(script, JSON.stringify(river.body))], { provider })
    expect([stdout, provider.requests]).toEqual(['403\n', []])

    const pathOfRun = async () => new URL((await childEnv([])).REPRISE_URL).pathname
    expect(await pathOfRun()).not.toBe(await pathOfRun())
  })

  test.each(['', '?from=test'])('can open a run of its own there, with the query "%s"', async (query) => {
    const script = `fetch(process.env.REPRISE_URL + '/_reprise/runs${query}', { method: 'POST' })
      .then((opened) => opened.json())
      .then(({ url }) => fetch(url + '${river.path}', { method: 'POST', body: process.argv[1] }))
      .then(({ status }) => console.log(status))`
    const args = ['run', ...node(script, JSON.stringify(river.body))]
    expect((await reprise(args, { provider: await startProvider() })).stdout).toBe('200\n')
  })

  test('may call the proxy localhost, and a door inside still keeps that address out of the key', async () => {
    const script = `
      const url = process.env.REPRISE_URL.replace('127.0.0.1', 'localhost') + '${river.path}'
      const { fetch } = require(${JSON.stringify(resolve('dist/index.cjs'))}).createReprise()
      fetch(url, { method: 'POST', body: process.argv[1] }).then((answer) => answer.text())`
    const options = { provider: await startProvider(), cwd: tempDir() }
    const command = node(script, JSON.stringify(river.body))
    await reprise(['run', ...command], options)
    const { status, stderr } = await reprise(['run', '--mode', 'strict', ...command], options)
    expect([status, stderr]).toEqual([0, expect.stringContaining('1 of 1 call')])
  })

  test('keeps its keys, except in strict mode, where all are placeholders', async () => {
    const env = { OPENAI_API_KEY: 'sk-real-key-0123456789abcdef' }
    expect(await childEnv([], { env })).toMatchObject(env)

    const strict = await childEnv(['--mode', 'strict'], { env })
    expect(JSON.stringify(strict)).not.toContain(env.OPENAI_API_KEY)
    expect(strict).toMatchObject({
      OPENAI_API_KEY: expect.stringMatching(/./),
      ANTHROPIC_API_KEY: expect.stringMatching(/./),
    })
  })

  test("gets no OPENAI_BASE_URL beside an Azure endpoint, which Azure's client would refuse", async () => {
    expect(await childEnv([], { env: { AZURE_OPENAI_ENDPOINT: 'http://127.0.0.1:9' } })).not.toHaveProperty(
      'OPENAI_BASE_URL',
    )
  })

  test.each(['SIGTERM', 'SIGINT', 'SIGHUP'] as const)(
    'gets %s, and can still call while it winds up',
    async (signal) => {
      const script = `
      process.on('${signal}', async () => {
        const response = await fetch(process.env.REPRISE_URL + '${river.path}', { method: 'POST', body: process.argv[1], headers: { 'content-type': 'application/json' } })
        await response.text()
        process.exit(response.ok ? 42 : 1)
      })
      setInterval(() => {}, 1000)
      console.log('ready')`
      const run = startReprise(['run', ...node(script, JSON.stringify(river.body))], {
        provider: await startProvider(),
      })
      await run.printed(/ready/)

      expect((await run.stop(signal)).status).toBe(42)
      expect(entryFiles(join(run.cwd, '.reprise'))).toHaveLength(1)
    },
  )

  test.runIf(process.platform === 'linux')('gets the terminal, and one signal for one Ctrl-C', async () => {
    const program = `
      let count = 0
      process.on('SIGINT', async () => {
        if (++count > 1) return
        await fetch(process.env.REPRISE_URL + '/_reprise/health') // A forwarded signal would come before this answer.
        console.log('terminal: ' + process.stdout.isTTY + ', signals: ' + count)
        process.exit()
      })
      setInterval(() => {}, 1000)
      process.kill(0, 'SIGINT') // The whole process group, as a terminal does.`
    const options = {
      cwd: tempDir({ 'program.js': program }),
      env: { NODE: process.execPath, CLI, SHELL: '/bin/sh' },
    }
    const inTerminal = start(
      'script',
      ['-qec', 'exec "$NODE" "$CLI" run -- "$NODE" program.js', '/dev/null'],
      options,
    )
    expect((await inTerminal.finished).stdout).toContain('terminal: true, signals: 1')
  })

  test('fails the run as a shell would show it when a signal kills it', async () => {
    const { status, signal } = await reprise(['run', ...node('process.kill(process.pid, "SIGKILL")')])
    expect(status ?? signal).toBeOneOf([137, 'SIGKILL'])
  })

  test('can end in the middle of a call without holding up the run', async () => {
    const { headers, body } = streamReply(openaiChat)
    const provider = await startProvider([{ headers, body: [body[0]!, gate().passed] }])
    const script = `fetch(process.env.REPRISE_URL + '${river.path}', { method: 'POST', body: process.argv[1] }).then(() => process.exit(5))`
    expect((await reprise(['run', ...node(script, JSON.stringify(river.body))], { provider })).status).toBe(5)
  })

  test('keeps its exit status when nobody reads the report', async () => {
    const run = startReprise(['run', ...node('process.exit(5)')])
    run.child.stderr.destroy()
    expect((await run.finished).status).toBe(5)
  })

  test('has the last word on the exit status when it fails after a strict miss', async () => {
    const script = `fetch(process.env.REPRISE_URL + '${river.path}', { method: 'POST', body: process.argv[1] }).then(() => process.exit(9))`
    expect(
      (await reprise(['run', '--mode', 'strict', ...node(script, JSON.stringify(river.body))])).status,
    ).toBe(9)
  })
})

describe('the report', () => {
  const questions = (count: number, from = 0) =>
    Array.from({ length: count }, (_, index) => openaiChat.request(`Question ${from + index}`))
  const firstLine = (text: string) => text.trim().split('\n')[0]

  test('names the place calmly on an empty cache, and warns only when under 20% was served', async () => {
    const options = { provider: await startProvider(), cwd: tempDir() }

    const first = await runCalls(questions(1), options)
    expect(first.stderr).toMatch(/empty/)
    expect(first.stderr).toContain('.reprise')
    expect(first.stderr).not.toMatch(/warning/i)

    expect((await runCalls(questions(5), options)).stderr).not.toMatch(/warning/i)
    expect(firstLine((await runCalls(questions(6, 4), options)).stderr)).toMatch(/warning/i)
    expect((await runCalls(questions(2), { ...options, args: ['--mode', 'record'] })).stderr).not.toMatch(
      /warning/i,
    )
  })

  test('leads with a warning when no call came', async () => {
    const { status, stderr } = await reprise(['run', ...node('')])
    expect([status, firstLine(stderr)]).toEqual([0, expect.stringMatching(/no .*call/i)])
  })

  test('lists a call that will not replay, and why', async () => {
    const { stderr } = await runCalls([river], {
      provider: await startProvider([{ status: 503, body: '{}' }]),
    })
    expect(stderr).toMatch(/not replay/)
    expect(stderr).toContain('503')
  })

  test('is written as JSON on request', async () => {
    const cwd = tempDir()
    const { answers } = await runCalls([river], {
      provider: await startProvider(),
      cwd,
      args: ['--report', 'out/report.json'],
    })
    const report = JSON.parse(readFileSync(join(cwd, 'out/report.json'), 'utf8'))
    expect(JSON.stringify(report)).toContain(answers[0]!.key)
  })
})

describe('a run inside a run', () => {
  const nested = (outer: string[], inner: string[], options: ProcessOptions) =>
    reprise(
      ['run', ...outer, '--', process.execPath, CLI, 'run', ...inner, '--', process.execPath, SEND_CALLS],
      {
        ...options,
        input: JSON.stringify([river]),
      },
    )

  test('records once, under the key that a single run uses', async () => {
    const options = { provider: await startProvider(), cwd: tempDir() }
    expect((await nested([], [], options)).status).toBe(0)
    expect(entryFiles(join(options.cwd, '.reprise'))).toHaveLength(1)
    expect((await runCalls([river], options)).answers).toMatchObject([{ outcome: 'hit' }])
  })

  test('cannot loosen a strict one', async () => {
    const provider = await startProvider()
    expect((await nested(['--mode', 'strict'], ['--mode', 'record'], { provider })).status).toBe(3)
    expect(provider.requests).toEqual([])
  })
})
