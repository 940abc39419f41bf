import { createServer } from 'node:http'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { Catcher } from '../../src/preload/catcher.ts'
import { knownAddresses } from '../../src/setup/addresses.ts'
import { resolveSettings } from '../../src/setup/settings.ts'
import {
  CLI,
  contentsOf,
  entryFiles,
  listen,
  openaiChat,
  startProvider,
  streamReply,
  tempDir,
} from '../support/index.ts'
import { node, project } from './support.ts'

const PRELUDE = `
import http from 'node:http'
import https from 'node:https'
import { text } from 'node:stream/consumers'
const CHAT = 'https://api.openai.com/v1/chat/completions'
const init = (content) => ({
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ model: 'm', messages: [{ role: 'user', content }] }),
})
const byFetch = async (url, content, send = fetch) => (await send(url, init(content))).text()
const byHttp = (url, content) =>
  new Promise((resolve, reject) => {
    const { body, ...options } = init(content)
    const client = url.startsWith('https') ? https : http
    client.request(url, options, (response) => resolve(text(response))).on('error', reject).end(body)
  })
`

/** Keeps Node's own fetch from before any preload, as a program with its own copy of undici has one. */
const EARLY = { 'early.cjs': 'globalThis.ownFetch = fetch' }

function program(source: string) {
  return project({ ...EARLY, 'program.mjs': PRELUDE + source })
}

const WAYS = [
  { way: 'reprise run', args: ['program.mjs'], run: [] },
  { way: 'register', args: ['--import', 'llm-reprise/register', 'program.mjs'] },
  { way: 'register under reprise run', args: ['--require', 'llm-reprise/register', 'program.mjs'], run: [] },
]

describe.each(WAYS)('under $way', ({ args, run }) => {
  test('calls to hard-coded addresses are recorded once, and replay', async () => {
    const provider = await startProvider(({ json }) => ({
      text: `${json.messages[0].content}`.repeat(20_000),
    }))
    const cwd = program(`
      const answers = [
        await byFetch(CHAT, 'fetch'),
        await (await fetch(new Request(CHAT, init('request')))).text(),
        await byHttp(CHAT, 'https'),
        await byHttp('http://localhost:11434/v1/chat/completions', 'http'),
        await byFetch('https://mine.openai.azure.com/openai/deployments/d/chat/completions?api-version=1', 'azure'),
        await byHttp('https://mine.openai.azure.com/openai/v1/chat/completions', 'azure-https'),
      ]
      for (const answer of answers) console.log(JSON.parse(answer).choices[0].message.content.length / 20000)`)
    const recorded = await node(args, { run, cwd, provider })
    expect(recorded).toMatchObject({ status: 0, stdout: '5\n7\n5\n4\n5\n11\n' })
    expect([provider.requests.length, entryFiles(join(cwd, '.reprise')).length]).toEqual([6, 6])

    await provider.stop()
    const replayed = await node(args, { run, cwd, provider, env: { REPRISE_MODE: 'strict' } })
    expect(replayed).toMatchObject({
      status: 0,
      stdout: recorded.stdout,
      stderr: expect.stringContaining('6 of 6 calls'),
    })
  })

  test('strict mode fails on a swallowed miss, and leaves other traffic alone', async () => {
    const [provider, own, shared] = [await startProvider(), await startProvider(), await startProvider()]
    const cwd = program(`
      for (const send of [byFetch, byHttp]) {
        await send('${own.url}/v1/chat/completions', 'my own server')
        await send('${shared.url}/llm-admin/chat/completions', 'beside the gateway')
        console.log(JSON.parse(await send('${shared.url}/llm/chat/completions', 'gateway')).error.code)
      }
      process.exit(0)`)
    const env = { REPRISE_MODE: 'strict', OPENAI_BASE_URL: `${shared.url}/llm` }
    expect(await node(args, { run, cwd, provider, env })).toMatchObject({
      status: 3,
      stdout: 'reprise_miss\n'.repeat(2),
    })
    expect([own.requests.length, provider.requests.length]).toEqual([2, 0])
    expect(shared.requests.map(({ path }) => path)).toEqual(Array(2).fill('/llm-admin/chat/completions'))
  })
})

describe.each(WAYS.slice(0, 2))('below fetch, under $way', ({ args, run }) => {
  test('a cut is a cut, and a hang-up reaches the provider', async () => {
    const { headers, body } = streamReply(openaiChat)
    const provider = await startProvider([
      { headers, body: body.slice(0, 2), cut: true },
      { headers, body: [body[0]!, new Promise(() => {})] },
      { text: 'done' },
    ])
    const cwd = program(`
      console.log(await byHttp(CHAT, 'cut').catch((error) => error.code))
      const { body, ...options } = init('left')
      await new Promise((resolve) => https.request(CHAT, options, (response) => response.once('data', () => resolve(response.destroy()))).end(body))`)
    expect(await node(args, { run, cwd, provider })).toMatchObject({ status: 0, stdout: 'ECONNRESET\n' })
    await provider.requests[1]!.closed
    expect(entryFiles(join(cwd, '.reprise'))).toEqual([])
  })

  test('a WebSocket passes, except in strict mode, which also stops HTTP/2', async () => {
    const server = createServer().on('upgrade', (_request, socket) =>
      socket.end('HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n'),
    )
    const { url } = await listen(server)
    const secure = url.replace('http', 'https')
    const cwd = program(`
      const request = http.get('${url}/v1/realtime', { headers: { connection: 'upgrade', upgrade: 'websocket' } })
      request.on('upgrade', (_response, socket) => console.log('open', socket.destroy().destroyed))
      request.on('response', (response) => console.log('refused', response.resume().statusCode >= 400))
      if (process.env.REPRISE_MODE) (await import('node:http2')).connect('${secure}').on('error', (error) => console.log(error.code))`)
    const env = { OPENAI_BASE_URL: `${url}/v1`, ANTHROPIC_BASE_URL: secure }
    expect(await node(args, { run, cwd, env })).toMatchObject({ status: 0, stdout: 'open true\n' })
    const strict = await node(args, { run, cwd, env: { ...env, REPRISE_MODE: 'strict' } })
    expect([strict.status, strict.stdout.trim().split('\n').sort()]).toEqual([
      3,
      ['refused true', 'reprise_miss'],
    ])
  })
})

test('a program that replaces the global fetch with its own is still caught', async () => {
  const provider = await startProvider([{ text: 'Danube' }])
  const cwd = program(
    `globalThis.fetch = ownFetch\nfor (const _ of [1, 2]) console.log(await byFetch(CHAT, 'river'))`,
  )
  const { stdout } = await node(['-r', './early.cjs', '--import', 'llm-reprise/register', 'program.mjs'], {
    cwd,
    provider,
  })
  expect([stdout.match(/Danube/g)?.length, provider.requests.length]).toEqual([2, 1])
})

test('only addresses where nothing but a provider can be are caught', () => {
  const where = (url: string, strict: boolean) =>
    new Catcher({
      addresses: knownAddresses(resolveSettings({}, {})),
      strict,
      proxyUrl: 'http://proxy.test',
      fetch,
    })
      .destination(new URL(url))
      ?.toString()
  expect(where('https://api.groq.com/openai/v1/models?a=1', false)).toBe(
    'http://proxy.test/groq/v1/models?a=1',
  )
  expect(where('https://us-east5-aiplatform.googleapis.com/v1/x', false)).toBe(
    'http://proxy.test/vertex/v1/x',
  )
  const bedrock = 'https://bedrock-runtime.us-east-1.amazonaws.com/model/m/converse'
  expect([where(bedrock, false), where(bedrock, true)]).toEqual([undefined, 'engine'])
  for (const routeless of [
    'https://eu.api.openai.com/v1/responses',
    'https://mine.cognitiveservices.azure.com/openai/v1/responses',
  ])
    expect(where(routeless, false)).toBe('engine')
  for (const other of [
    'https://mine.cognitiveservices.azure.com/vision/v3.2/ocr',
    'http://127.0.0.1:8000/v1/completions',
    'https://api.openai.com.example/v1',
    'https://openrouter.ai/apiary',
  ])
    expect(where(other, true)).toBeUndefined()
})

describe('the library inside a run', () => {
  const source = `
    import { createReprise } from 'llm-reprise'
    const cache = createReprise({ mode: 'read-write' })
    for (const url of [process.env.OPENAI_BASE_URL + '/chat/completions', CHAT])
      for (const _ of [1, 2]) await byFetch(url, 'In ' + process.cwd(), cache.fetch)`

  test("caches once at the real upstream, with the run's cache, workspace and draws", async () => {
    const [provider, gateway] = [await startProvider(), await startProvider()]
    const cache = tempDir()
    const options = { provider, env: { OPENAI_BASE_URL: `${gateway.url}/v1` } }
    await node(['program.mjs'], { ...options, cwd: program(source), run: ['--cache', cache] })
    expect([gateway.requests.length, provider.requests.length, entryFiles(cache).length]).toEqual([2, 2, 4])

    // The proxy replays what the library recorded, also behind a second run.
    const cwd = program(source.replace(', cache.fetch', ''))
    const nested = await node([CLI, 'run', '--', process.execPath, 'program.mjs'], {
      ...options,
      cwd,
      run: ['--cache', cache, '--mode', 'strict'],
    })
    expect([nested.status, nested.stderr.match(/4 of 4 calls/g)?.length]).toEqual([0, 2])
  })

  test('is strict if the run is, and fails it', async () => {
    const provider = await startProvider()
    const { status } = await node(['program.mjs'], {
      provider,
      cwd: program(source),
      run: ['--mode', 'strict'],
    })
    expect([status, provider.requests.length]).toEqual([3, 0])
  })
})

describe('--clock', () => {
  test("starts every way of asking for today at that time, but not the entries' own", async () => {
    const cwd = program(`
      import { statSync } from 'node:fs'
      import { execFileSync } from 'node:child_process'
      import { createReprise } from 'llm-reprise'
      class Later extends Date {}
      const format = new Intl.DateTimeFormat('en', { year: 'numeric' })
      const child = execFileSync(process.execPath, ['-p', 'new Date().getFullYear()']).toString().trim()
      console.log(new Date().getFullYear(), new Date(Date.now()).getFullYear(), Date().split(' ')[3], new Later().getFullYear(), format.format(), format.formatToParts()[0].value, child)
      console.log(new Date(0).toISOString(), statSync('.').mtime instanceof Date, new Later() instanceof Later, Date.name)
      await byFetch(CHAT, 'Hi', createReprise().fetch)`)
    const { stdout } = await node(['program.mjs'], {
      cwd,
      provider: await startProvider(),
      run: ['--clock', '2001-06-15T09:00Z'],
    })
    expect(stdout).toBe(`${Array(7).fill(2001).join(' ')}\n1970-01-01T00:00:00.000Z true true Date\n`)
    const entry = contentsOf(cwd + '/.reprise')[entryFiles(join(cwd, '.reprise'))[0]!]!
    expect(Date.now() - Date.parse(JSON.parse(entry).recordedAt)).toBeLessThan(3_600_000)
  })

  test.each(['tomorrow', '2027-02-30', '2027-01-02T25:00'])('refuses %s', async (time) => {
    expect(await node(['-e', ''], { run: ['--clock', time] })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('--clock must be'),
    })
  })
})

test.each([{ way: 'alone', args: ['program.mjs'], run: undefined }, ...WAYS])(
  "cache.fetch makes a live call once, through the caller's dispatcher ($way)",
  async ({ args, run }) => {
    const provider = await startProvider([{ text: 'Danube' }])
    const cwd = program(`
      import { createReprise } from 'llm-reprise'
      await ownFetch('data:,')
      const agent = globalThis[Symbol.for('undici.globalDispatcher.1')]
      const dispatcher = { dispatch: (...given) => (console.log('dispatched'), agent.dispatch(...given)) }
      const cache = createReprise({ repeats: 'share' })
      for (const _ of [1, 2]) {
        const response = await cache.fetch(CHAT, { ...init('river'), dispatcher })
        console.log(response.headers.get('x-reprise'), (await response.json()).choices[0].message.content)
      }`)
    const env = { OPENAI_BASE_URL: `${provider.url}/v1` }
    const { stdout } = await node(['-r', './early.cjs', ...args], { run, cwd, provider, env })
    expect([stdout, provider.requests.length]).toEqual(['dispatched\nmiss Danube\nhit Danube\n', 1])
  },
)

test('`reprise mode` reaches the library and a nested run, whenever they opened', async () => {
  const provider = await startProvider()
  const cwd = program(`
    import { execFileSync } from 'node:child_process'
    import { createReprise } from 'llm-reprise'
    const early = createReprise()
    const outcome = async (send) => (await send(CHAT, init('river'))).headers.get('x-reprise')
    console.log(await outcome(early.fetch))
    for (const mode of ['off', 'strict']) {
      execFileSync(process.execPath, [${JSON.stringify(CLI)}, 'mode', mode, '--url', process.env.OUTER])
      const doors = [early.fetch, createReprise().fetch, fetch]
      console.log(...(await Promise.all(doors.map(outcome))))
    }`)
  const nested = `process.env.OUTER = process.env.REPRISE_URL
    child_process.spawnSync(process.execPath, [${JSON.stringify(CLI)}, 'run', '--', process.execPath, 'program.mjs'], { stdio: 'inherit' })`
  const { stdout, status } = await node(['-e', nested], { cwd, provider, run: [] })
  expect(stdout).toBe('miss\nbypass bypass bypass\nmiss hit hit\n')
  expect([status, provider.requests.length]).toEqual([3, 4])
})

test.each(WAYS.slice(0, 2))(
  'a strict miss in a worker thread fails the process under $way',
  async ({ args, run }) => {
    const cwd = program(`
    import { isMainThread, parentPort, Worker } from 'node:worker_threads'
    if (isMainThread) {
      const worker = new Worker(new URL(import.meta.url)).on('message', () => worker.terminate())
    } else parentPort.on('message', () => {}).postMessage(await byFetch(CHAT, 'river'))`)
    expect((await node(args, { run, cwd, env: { REPRISE_MODE: 'strict' } })).status).toBe(3)
  },
)
