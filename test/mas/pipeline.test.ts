import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import OpenAI from 'openai'
import { describe, expect, test } from 'vitest'
import { createReprise } from '../../src/index.ts'
import { upload } from '../protocols/samples.ts'
import { contentsOf, entryFiles, gate, reprise, runCalls, serve, startProvider } from '../support/index.ts'
import {
  ask,
  cacheStep,
  faultStep,
  keyOf,
  manifest,
  pipeline,
  project,
  proxyAt,
  readJson,
  serveSteps,
  textOf,
} from './support.ts'

const files = { 'cache.json': JSON.stringify({ [keyOf('Old?')]: 'from MAS' }) }
const STRICT = { allow_write: false, raise_on_miss: true }

describe('llm_cache', () => {
  test.each([
    ['read-through', {}, ['hit', 'miss', 'hit'], 1, 2],
    ['record', { allow_read: false }, ['miss', 'miss', 'miss'], 3, 2],
    ['strict replay', STRICT, ['hit', 'miss', 'miss'], 0, 1],
    ['read-only', { allow_write: false }, ['hit', 'miss', 'miss'], 2, 1],
    ['disabled', { enabled: false }, ['bypass', 'bypass', 'bypass'], 3, 1],
    ['disabled but for reading', { enabled: false, allow_read: true }, ['hit', 'miss', 'miss'], 2, 1],
    [
      'raise_on_miss without reading',
      { allow_read: false, raise_on_miss: true },
      ['miss', 'miss', 'miss'],
      3,
      2,
    ],
  ])('%s', async (_, params, outcomes, calls, entries) => {
    const provider = await startProvider()
    const proxy = await serveSteps([cacheStep(params)], { provider, files })
    const seen = []
    for (const question of ['Old?', 'New?', 'New?']) seen.push((await proxy.send(ask(question))).outcome)
    await proxy.stop()
    expect([seen, provider.requests.length]).toEqual([outcomes, calls])
    expect(Object.keys(readJson(proxy.cwd, 'cache.json'))).toHaveLength(entries)
    expect(existsSync(proxy.cache)).toBe(false)
  })

  test('raise_on_miss is strict: nothing loosens it, a miss fails the run and is logged', async () => {
    const provider = await startProvider()
    const secret = 'sk-a-key-that-must-stay-secret'
    const cwd = project({
      's.yaml': pipeline(cacheStep({ raise_on_miss: true, miss_log_path: 'logs/miss.jsonl' })),
    })
    const calls = [
      ask('Café?', { headers: { 'x-reprise-mode': 'off' } }),
      ask(`Use ${secret}`, { apiKey: secret }),
    ]
    const { status, answers } = await runCalls(calls, {
      provider,
      cwd,
      args: ['--infra-ref', 's', '--mode', 'record'],
    })
    expect([status, answers.map((answer) => answer.status), provider.requests]).toEqual([3, [400, 400], []])
    const [first, second] = readFileSync(join(cwd, 'logs/miss.jsonl'), 'utf8').split('\n')
    expect(first).toBe(`{"key": "${keyOf('Café?')}", "preview": "[user]\\n  Caf\\u00e9?"}`)
    expect(JSON.parse(second!)).toEqual({
      key: keyOf(`Use ${secret}`),
      preview: '[user]\n  Use {{reprise:credential}}',
    })
  })

  test('--mode strict overrides a step that would empty the file and record', async () => {
    const provider = await startProvider()
    const step = cacheStep({ allow_read: false, write_mode: 'replace' })
    const proxy = await serveSteps([step], { provider, files, args: ['--mode', 'strict'] })
    expect(textOf(await proxy.send(ask('Old?')))).toBe('from MAS')
    expect((await proxy.send(ask('New?'))).status).toBe(400)
    await proxy.stop()
    expect([provider.requests, readFileSync(join(proxy.cwd, 'cache.json'), 'utf8')]).toEqual([
      [],
      files['cache.json'],
    ])
  })

  test('replace keeps the old entries until there is a new one, and serves none of them', async () => {
    const provider = await startProvider([{ status: 500, body: '{}' }])
    const first = await serveSteps([cacheStep({ write_mode: ' Replace ' })], { provider, files })
    expect((await first.send(ask('Old?'))).status).toBe(500)
    await first.stop()
    expect(readJson(first.cwd, 'cache.json')).toEqual({ [keyOf('Old?')]: 'from MAS' })

    const options = { provider, cwd: first.cwd, args: ['--infra-ref', 'steps.yaml'] }
    const workers = await Promise.all([serve(options), serve(options)])
    for (const [i, worker] of [...workers, ...workers].entries()) await worker.send(ask(`Q${i}`))
    await Promise.all(workers.map((worker) => worker.stop()))
    expect(Object.keys(readJson(first.cwd, 'cache.json'))).toEqual(
      ['Q0', 'Q1', 'Q2', 'Q3'].map((q) => keyOf(q)),
    )
  })

  test('include_preview stores the preview, less credentials', async () => {
    const apiKey = 'sk-a-key-that-must-stay-secret'
    const proxy = await serveSteps([cacheStep({ include_preview: true })], {
      provider: await startProvider(),
    })
    await proxy.send(ask('Rye?'))
    await proxy.send(ask(`Use ${apiKey}`, { apiKey }))
    await proxy.stop()
    expect(readJson(proxy.cwd, 'cache.json')[keyOf('Rye?')]._preview).toBe('[user]\n  Rye?')
    expect(JSON.stringify(contentsOf(proxy.cwd))).not.toContain(apiKey)
  })

  test('a hit waits for the replay delay', async () => {
    const proxy = await serveSteps([cacheStep({ replay_delay_min_s: 0.3 })], { files })
    const started = performance.now()
    expect((await proxy.send(ask('Old?'))).outcome).toBe('hit')
    expect(performance.now() - started).toBeGreaterThanOrEqual(295)
  })

  test('a mode for one request narrows the step', async () => {
    const proxy = await serveSteps([cacheStep()], { provider: await startProvider(), files })
    expect((await proxy.send(ask('Old?', { headers: { 'x-reprise-mode': 'off' } }))).outcome).toBe('bypass')
    expect((await proxy.send(ask('New?', { headers: { 'x-reprise-mode': 'strict' } }))).status).toBe(400)
  })

  test("with --mode, the default cache neither hides the step's answers nor keeps answers from its file", async () => {
    const provider = await startProvider()
    const cwd = project({ ...files, 's.yaml': pipeline(cacheStep()) })
    const calls = [ask('Old?'), ask('New?')]
    const earlier = textOf((await runCalls(calls, { provider, cwd })).answers[1]!)
    for (const mode of ['strict', 'read-write']) {
      const { answers } = await runCalls(calls, { provider, cwd, args: ['--infra-ref', 's', '--mode', mode] })
      expect(answers.map(textOf)).toEqual(['from MAS', earlier])
    }
    expect([readJson(cwd, 'cache.json')[keyOf('New?')].text, provider.requests.length]).toEqual([earlier, 2])
  })

  test('two steps on one file record once and do not wait for each other', async () => {
    const provider = await startProvider()
    const proxy = await serveSteps([cacheStep(), cacheStep()], { provider })
    const [miss, hit] = [await proxy.send(ask('Oats?')), await proxy.send(ask('Oats?'))]
    expect([hit.outcome, hit.text, provider.requests.length]).toEqual(['hit', miss.text, 1])
  })
})

describe('fault_inject', () => {
  test('inside the cache, hits never fail and faults are never stored', async () => {
    const provider = await startProvider()
    const proxy = await serveSteps([cacheStep(), faultStep({ rate: '7', message: 'boom' })], {
      provider,
      files,
    })
    expect(textOf(await proxy.send(ask('Old?')))).toBe('from MAS')
    const fault = await proxy.send(ask('New?'))
    expect([fault.status, JSON.parse(fault.text).error.message]).toEqual([503, '503: boom'])
    await proxy.stop()
    expect([provider.requests, Object.keys(readJson(proxy.cwd, 'cache.json'))]).toEqual([[], [keyOf('Old?')]])
  })

  test('outside it, hits fail too, and the client may retry', async () => {
    const proxy = await serveSteps([faultStep({ failure_rate: 1, errors: [429] }), cacheStep()], { files })
    const { status, headers } = await proxy.send(ask('Old?'))
    expect([status, headers['x-should-retry']]).toEqual([429, undefined])
  })

  test('fails no recorded tool', async () => {
    const anchor = project({ 'f.yaml': pipeline(faultStep({ rate: 1 }), cacheStep()) })
    const cache = createReprise({ infraRef: 'f.yaml', anchor, onWarning: () => {} })
    expect(await cache.tool('double', (n: number) => 2 * n)(4)).toBe(8)
    await cache.close()
  })

  test('every code is used, and a seed repeats the sequence', async () => {
    const statuses = async (seed: number) => {
      const proxy = await serveSteps(
        [faultStep({ rate: 0.5, status_codes: [500, 429], seed }), cacheStep()],
        { files },
      )
      const seen = []
      for (let i = 0; i < 30; i++) seen.push((await proxy.send(ask('Old?'))).status)
      return seen
    }
    const [first, again, other] = await Promise.all([1, 1, 2].map(statuses))
    expect(new Set(first)).toEqual(new Set([200, 429, 500]))
    expect(again).toEqual(first)
    expect(other).not.toEqual(first)
  })

  test("an inner step is in MAS's key and not in ours", async () => {
    const provider = await startProvider()
    const prefix = '[fault_inject middleware rate=0.0]\n'
    const first = await serveSteps([cacheStep(), faultStep({})], {
      provider,
      files: { 'cache.json': JSON.stringify({ [keyOf('Old?', prefix)]: 'prefixed' }) },
    })
    expect(textOf(await first.send(ask('Old?')))).toBe('prefixed')
    await first.send(ask('New?'))
    await first.stop()
    expect(readJson(first.cwd, 'cache.json')).toHaveProperty(keyOf('New?', prefix))
    const second = await serve({ provider, cwd: first.cwd, args: ['--cache', 'cache.json'] })
    expect((await second.send(ask('New?'))).outcome).toBe('hit')
  })

  test('alone, it turns the default cache off, and the report says so; --cache keeps it', async () => {
    const provider = await startProvider()
    const cwd = project({ 'f.yaml': pipeline(faultStep({})) })
    const off = await runCalls([ask('Hay?')], { provider, cwd, args: ['--infra-ref', 'f'] })
    expect(off.answers[0]!.outcome).toBe('bypass')
    expect(off.stderr).toContain('turns the default cache off')
    expect(entryFiles(join(cwd, '.reprise'))).toEqual([])
    await runCalls([ask('Hay?')], { provider, cwd, args: ['--infra-ref', 'f', '--cache', 'kept'] })
    expect(entryFiles(join(cwd, 'kept'))).toHaveLength(1)
  })
})

describe("the built-in cache's switches", () => {
  const runtime = (cache: object) => ({ 'r.yaml': manifest('RuntimeEngine', { cache }) })

  test.each([
    ['read-write', {}, {}, []],
    ['record', {}, { MAS_LLM_CACHE_READ: 'nah', MAS_LLM_CACHE_WRITE: ' YES ' }, []],
    ['read', { read: true, write: false }, { MAS_LLM_CACHE_READ: '0', MAS_LLM_CACHE_WRITE: '1' }, []],
    ['off', { enabled: false, read: true }, {}, []],
    ['read', { enabled: false }, {}, ['--cache-read']],
    ['record', { read: true }, {}, ['--no-cache-read']],
    ['strict', {}, {}, ['--cache-read-only']],
    ['strict', { enabled: false }, {}, ['--mode', 'strict', '--cache-write']],
  ])('%s from %j, %j and %j', async (mode, cache, env, args) => {
    const proxy = await serve({ cwd: project(runtime(cache)), env, args: ['--runtime-ref', 'r', ...args] })
    expect(proxy.output.stderr).toContain(`(${mode},`)
  })

  test('MAS_LLM_CACHE names the file, and entries of the built-in cache stay in it', async () => {
    const old = { [keyOf('other')]: { content: 'kept', usage: {}, source: 'cache' } }
    const cwd = project({ 'mine.db': JSON.stringify(old) })
    await runCalls([ask('Hay?')], {
      provider: await startProvider(),
      cwd,
      env: { MAS_LLM_CACHE: 'mine.db' },
      args: ['--mas'],
    })
    expect(readJson(cwd, 'mine.db')).toMatchObject({ ...old, [keyOf('Hay?')]: { next_step: 'STOP' } })
  })

  test("without a ref or --mas, MAS's files and variables change nothing", async () => {
    const cwd = project({ 'config.yaml': 'infra_refs: [' })
    const env = { MAS_INFRA_REFS: 'standard:chaos-lite', MAS_LLM_CACHE_WRITE: '0', MAS_LLM_CACHE: 'x.json' }
    await runCalls([ask('Hay?')], { provider: await startProvider(), cwd, env })
    expect(entryFiles(join(cwd, '.reprise'))).toHaveLength(1)
    expect(await reprise(['serve', '--mas'], { cwd })).toMatchObject({ status: 2, stderr: /config\.yaml:1/ })
    expect((await reprise(['serve', '--override', 'infra:a=1'], { cwd })).stderr).toContain(
      'Add --infra-ref or --mas',
    )
  })
})

describe('provider manifests', () => {
  const KEY = 'gateway-key-0123456789'

  test('set the address, the key and the model; the mapped model is in our key', async () => {
    const [builtIn, gateway] = [await startProvider(), await startProvider()]
    const cwd = project({
      'g.yaml': manifest('LLMProxy', {
        proxy: { api_base: `${gateway.url}/team/`, api_key_env: 'GATEWAY_KEY' },
        models: { mappings: { fast: 'small-1' }, defaults: { llm: 'fast' } },
      }),
    })
    const options = { provider: builtIn, cwd, env: { GATEWAY_KEY: KEY } }
    const proxy = await serve({ ...options, args: ['--infra-ref', 'g'] })
    const rest = `"messages":[{"role":"user","content":"${KEY}"}],"seed":12345678901234567890}`
    await proxy.send({ ...ask(''), body: `{"model":"fast",${rest}` })
    const zipped = { ...ask(''), headers: { 'content-encoding': 'gzip' }, body: gzipSync(`{${rest}`) }
    expect((await proxy.send(zipped)).outcome).toBe('hit')
    expect(
      gateway.requests.map(({ path, headers, bytes }) => [path, headers.authorization, bytes.toString()]),
    ).toEqual([['/team/chat/completions', `Bearer ${KEY}`, `{"model":"small-1",${rest}`]])
    expect([builtIn.requests, JSON.stringify(contentsOf(cwd)).includes(KEY)]).toEqual([[], false])

    const remapped = await serve({
      ...options,
      args: ['--infra-ref', 'g', '--override', 'infra:spec.models.mappings.fast=small-2'],
    })
    expect((await remapped.send({ ...ask(''), body: `{"model":"fast",${rest}` })).outcome).toBe('miss')
  })

  test('a mapped model changes nothing else in a long prompt, or in an upload', async () => {
    const gateway = await startProvider([{ body: '{}' }])
    const spec = { proxy: { api_base: gateway.url }, models: { mappings: { fast: 'small-1' } } }
    const cwd = project({ 'g.yaml': manifest('LLMProxy', spec) })
    const proxy = await serve({ cwd, args: ['--infra-ref', 'g'] })
    const prompt = 'A line.\n'.repeat(200)
    const form = upload('/openai/v1/audio/transcriptions', [['model', 'fast']])
    const type = form.headers!['content-type']!.replace('multipart', 'Multipart')
    await proxy.send({ path: '/openai/v1/completions', body: { model: 'fast', prompt } })
    await proxy.send({ ...form, headers: { 'content-type': type } })
    expect(gateway.requests[0]!.json).toEqual({ model: 'small-1', prompt })
    expect(gateway.requests[1]!.bytes).toEqual(form.body)
  })

  test("--upstream beats the manifest, and does not get the manifest's key", async () => {
    const other = await startProvider()
    const cwd = project({ 'g.yaml': proxyAt('http://127.0.0.1:9/v1', { api_key_env: 'GATEWAY_KEY' }) })
    const proxy = await serve({
      cwd,
      env: { GATEWAY_KEY: KEY },
      args: ['--infra-ref', 'g', '--upstream', `openai=${other.url}`],
    })
    await proxy.send(ask('Hay?'))
    expect(other.requests[0]!.headers.authorization).toBe('Bearer test-key')
  })

  test('under run, a provider manifest beats OPENAI_BASE_URL, and a cache manifest leaves it alone', async () => {
    const [variable, stated] = [await startProvider(), await startProvider()]
    const cwd = project({ 'g.yaml': proxyAt(`${stated.url}/v1`), 'c.yaml': pipeline(cacheStep()) })
    for (const ref of ['g', 'c']) {
      await runCalls([ask(ref)], {
        cwd,
        env: { OPENAI_BASE_URL: `${variable.url}/v1` },
        args: ['--infra-ref', ref],
      })
    }
    const asked = [stated, variable].map(({ requests }) =>
      requests.map(({ json }) => json.messages[0].content),
    )
    expect(asked).toEqual([['g'], ['c']])
  })

  test.each([
    ['no key', 'http://127.0.0.1:9', {}, 'GATEWAY_KEY, which is not set'],
    ['no address', 'env:GATEWAY_URL', { GATEWAY_KEY: KEY }, 'but no api_base'],
  ])('%s is an error at the start, unless the run is strict', async (_, address, env, message) => {
    const cwd = project({ 'g.yaml': proxyAt(address, { api_key_env: 'GATEWAY_KEY' }) })
    const { status, stderr } = await runCalls([], { cwd, env, args: ['--infra-ref', 'g'] })
    expect([status, stderr]).toEqual([2, expect.stringContaining(message)])
    expect((await runCalls([], { cwd, env, args: ['--infra-ref', 'g', '--mode', 'strict'] })).status).toBe(0)
  })

  test.each(['env:GATEWAY_KEY', 'gsk_0a1B2c3D4e5F6g7H8i9J0k'])(
    'a key in api_key_env, as %s, is not printed',
    async (api_key_env) => {
      const cwd = project({ 'g.yaml': proxyAt('http://127.0.0.1:9', { api_key_env }) })
      const env = { GATEWAY_KEY: 'gsk_0a1B2c3D4e5F6g7H8i9J0k' }
      const { status, stdout, stderr } = await reprise(['compile', '--infra-ref', 'g'], { cwd, env })
      expect([status, stderr]).toEqual([2, expect.stringContaining('not a key')])
      expect(stdout + stderr).not.toContain('gsk_')
    },
  )

  test('the timeout ends a silent call', async () => {
    const silent = await startProvider(() => gate().passed.then(() => ({})))
    const proxy = await serve({
      cwd: project({ 'g.yaml': proxyAt(silent.url, { timeout: 0.1 }) }),
      args: ['--infra-ref', 'g'],
    })
    expect(await proxy.send(ask('Hay?'))).toMatchObject({
      status: 502,
      text: expect.stringContaining('silent for 0.1 s'),
    })
  })
})

test('the library follows manifests, whichever address its client has', async () => {
  const gateway = await startProvider([{ text: 'live' }])
  const anchor = project({
    ...files,
    'g.yaml': manifest('LLMProxy', {
      proxy: { api_base: `${gateway.url}/v1` },
      models: { mappings: { fast: 'small-1' } },
      pipeline: [cacheStep()],
    }),
  })
  const cache = createReprise({ infraRef: 'g.yaml', anchor, onWarning: () => {} })
  const answer = async (content: string, baseURL?: string) => {
    const { chat } = new OpenAI({ apiKey: 'test-key', baseURL, fetch: cache.fetch })
    const { choices } = await chat.completions.create({
      model: 'fast',
      messages: [{ role: 'user', content }],
    })
    return choices[0]!.message.content
  }
  const answers = [await answer('Old?'), await answer('New?'), await answer('New?', `${gateway.url}/v1`)]
  await cache.close()
  expect(answers).toEqual(['from MAS', 'live', 'live'])
  expect(gateway.requests.map(({ json }) => json.model)).toEqual(['small-1'])
  expect(readJson(anchor, 'cache.json')[keyOf('New?')].text).toBe('live')
})
