import Anthropic from '@anthropic-ai/sdk'
import OpenAI from 'openai'
import { expect, test } from 'vitest'
import {
  type Call,
  contentsOf,
  entryFiles,
  openaiChat,
  reprise,
  serve,
  startProvider,
  tempDir,
} from '../support/index.ts'

const [RED, RED_READER, BLUE, ADMIN] = ['red', 'reader', 'blue', 'admin'].map(
  (name) => `marker-${name}-0123456789`,
) as [string, string, string, string]
const TOKENS = `tokens:
  - token: ${RED}
    namespace: red
  - token: ${RED_READER}
    namespace: red
    readOnly: true
  - token: ${BLUE}
    namespace: blue
  - token: ${ADMIN}
    admin: true
`
const river = openaiChat.request('Name a river')

async function startService({ args = [] as string[], file = TOKENS } = {}) {
  const provider = await startProvider()
  const cwd = tempDir()
  const tokens = `${tempDir({ 'tokens.yaml': file })}/tokens.yaml`
  const proxy = await serve({
    provider,
    cwd,
    env: { XDG_STATE_HOME: cwd },
    args: ['--tokens', tokens, ...args],
  })
  const as = (token: string, call: Call, headers = {}) =>
    proxy.send({ ...call, headers: { ...call.headers, 'x-reprise-token': token, ...headers } })
  return { provider, proxy, as }
}

test('without a valid token nothing is served or sent on, but health and readiness are open', async () => {
  const { provider, proxy, as } = await startService()
  await as(RED, river)
  const strangers = [
    proxy.send(river),
    as(RED.slice(0, -1), river),
    as('', river),
    proxy.send(openaiChat.request('Name a river', { apiKey: `${RED}x:key` })),
    proxy.send({ path: '/_reprise/metrics' }),
    proxy.send({ path: '/_reprise/runs', body: {} }),
  ]
  for (const { status, text } of await Promise.all(strangers)) {
    expect(status).toBe(401)
    expect(openaiChat.errorMessageOf(text)).toContain('x-reprise-token')
  }
  expect(provider.requests).toHaveLength(1)
  for (const path of ['/_reprise/health', '/_reprise/ready'])
    expect((await proxy.send({ path, headers: { host: 'cache.example' } })).status).toBe(200)
})

test('an SDK carries the token in its API key, and the provider gets only its own key', async () => {
  const { provider, proxy } = await startService({ args: ['--log-format', 'json'] })
  const messages = [{ role: 'user' as const, content: 'Name a river' }]
  const openai = (apiKey: string) =>
    new OpenAI({ baseURL: `${proxy.url}/openai/v1`, apiKey }).chat.completions.create({
      model: 'm',
      messages,
    })
  const recorded = await openai(`${RED}:sk-own:key`)
  expect(await openai(RED_READER)).toEqual(recorded)
  await openai(BLUE)
  const anthropic = new Anthropic({ baseURL: `${proxy.url}/anthropic`, apiKey: `${RED}:sk-ant` })
  await anthropic.messages.create({ model: 'm', max_tokens: 9, messages })
  await proxy.send({ path: `/gemini/v1beta/files?alt=json&key=${RED}%3Aown`, headers: { 'api-key': BLUE } })
  await proxy.send({
    path: '/gemini/v1beta/files',
    headers: { 'x-goog-api-key': `${RED}:own`, 'x-api-key': `${RED}:other` },
  })

  expect(provider.requests).toMatchObject([
    { headers: { authorization: 'Bearer sk-own:key' } },
    { headers: expect.not.objectContaining({ authorization: expect.anything() }) },
    { headers: { authorization: 'Bearer sk-ant' } },
    { path: '/v1beta/files?alt=json&key=own' },
    { headers: { 'x-goog-api-key': 'own', 'x-api-key': 'other' } },
  ])
  const output = await proxy.stop()
  expect(JSON.stringify([provider.requests, output, contentsOf(proxy.cwd)])).not.toContain('marker')
})

test('a token is kept from the provider however often, and in whichever header, it is sent', async () => {
  const { provider, proxy } = await startService()
  const path = '/openai/v1/files'
  for (const key of [`${RED}:${RED}:own`, `${BLUE}:${RED}:own`, `own:${RED}`]) {
    const headers = { authorization: `Bearer ${key}`, 'x-gateway-key': key }
    await proxy.send({ path: `${path}?key=${encodeURIComponent(key)}`, headers })
  }
  const clean = { path: '/v1/files?key=own', headers: { authorization: 'Bearer own' } }
  expect(provider.requests).toMatchObject([clean, clean, clean])
  expect(JSON.stringify(provider.requests)).not.toContain('marker')
})

test("a token reaches the proxy's own machine only by a route that --upstream names", async () => {
  const local = await startProvider()
  const { provider, as } = await startService({ args: ['--upstream', `vllm=${local.url}`] })
  for (const route of ['ollama', 'llamacpp']) {
    for (const call of [{ path: `/${route}/admin` }, { ...river, path: `/${route}/v1/chat/completions` }]) {
      const { status, text } = await as(RED, call)
      expect([status, text]).toEqual([403, expect.stringContaining(`--upstream ${route}=`)])
    }
  }
  expect((await as(RED, { ...river, path: '/vllm/v1/chat/completions' })).status).toBe(200)
  expect([provider.requests.length, local.requests.length]).toEqual([0, 1])
})

test("no spelling of a path gives one kind of token the other's rights", async () => {
  const { as } = await startService()
  const toOff = { method: 'PUT', body: { mode: 'off' } }
  for (const path of ['runs/../mode', 'runs/%2e%2e/mode', 'runs/..%2fmode', '%6dode'])
    expect((await as(RED, { ...toOff, path: `/_reprise/${path}` })).status).toBeGreaterThanOrEqual(400)
  expect((await as(ADMIN, { path: '/_reprise/%72uns', body: {} })).status).toBe(404)
  expect((await as(RED, river)).outcome).toBe('miss')
})

test("a run's report explains a miss from its own namespace only", async () => {
  const { as } = await startService()
  const ask = (day: string) => openaiChat.request('Plan my day', { system: `Today is ${day}` })
  await as(RED, ask('Maundy Thursday'))
  const reportFor = async (token: string) => {
    const { path } = JSON.parse((await as(token, { path: '/_reprise/runs', body: { mode: 'strict' } })).text)
    await as(token, { ...ask('Friday'), path: path + river.path })
    return (await as(token, { path, method: 'DELETE' })).text
  }
  expect(await reportFor(RED_READER)).toContain('Maundy')
  expect(await reportFor(BLUE)).not.toContain('Maundy')
})

test('a token that a prompt quotes is not stored', async () => {
  const { proxy, as } = await startService()
  await as(RED, openaiChat.request(`The environment has OPENAI_API_KEY=${RED}:sk-own`))
  await proxy.stop()
  expect(entryFiles(`${proxy.cache}/namespaces/red`)).toHaveLength(1)
  expect(JSON.stringify(contentsOf(proxy.cwd))).not.toContain('marker')
})

test('each namespace has its own entries', async () => {
  const { as } = await startService()
  const red = await as(RED, river)
  expect((await as(BLUE, river, { 'x-reprise-mode': 'strict' })).status).toBe(400)
  const blue = await as(BLUE, river)
  expect(blue.text).not.toBe(red.text)
  expect([(await as(RED, river)).text, (await as(BLUE, river)).text]).toEqual([red.text, blue.text])
})

test('only the admin token switches the mode, for every namespace, and it makes no calls', async () => {
  const { as } = await startService()
  const toStrict = { path: '/_reprise/mode', method: 'PUT', body: { mode: 'strict' } }
  for (const call of [toStrict, { path: '/_reprise/metrics' }]) expect((await as(RED, call)).status).toBe(403)
  expect((await as(ADMIN, river)).status).toBe(403)
  expect((await as(ADMIN, toStrict)).status).toBe(200)
  for (const token of [RED, RED_READER, BLUE]) expect((await as(token, river)).status).toBe(400)
})

test('no header or mode switch lets a read-only token write', async () => {
  const { proxy, as } = await startService()
  const recorded = await as(RED, river)
  const before = contentsOf(proxy.cache)
  const lake = openaiChat.request('Name a lake')
  expect((await as(RED_READER, lake)).status).toBe(200)
  for (const mode of ['read-write', 'record']) {
    for (const call of [river, lake]) await as(RED_READER, call, { 'x-reprise-mode': mode })
  }
  await as(ADMIN, { path: '/_reprise/mode', method: 'PUT', body: { mode: 'record' } })
  await as(RED_READER, lake)
  expect((await as(RED_READER, river)).text).toBe(recorded.text)
  expect(contentsOf(proxy.cache)).toEqual(before)
})

test('a tokens file works as Windows saves it, and as JSON', async () => {
  const json = JSON.stringify(
    { tokens: [{ token: RED_READER, namespace: 'red', readOnly: true }] },
    null,
    '\t',
  )
  for (const file of [`\ufeff${TOKENS.replaceAll('\n', '\r\n').replace('true', 'True')}`, json]) {
    const { proxy, as } = await startService({ file })
    expect((await as(RED_READER, river)).status).toBe(200)
    expect(contentsOf(proxy.cache)).toEqual({})
  }
})

test.each([
  [`tokens:\n  - token: ${RED}\n    readonly: true`, '"readonly" is not a field'],
  [`tokens:\n  - token: ${RED}\n    readOnly: maybe`, 'item 1: "readOnly" must be true or false'],
  [`tokens:\n  - token: ${RED}\n    namespace: Red Team`, 'the namespace is not valid'],
  [`tokens:\n  - token: ${RED}\n    namespace:`, 'the namespace is not valid'],
  [`tokens:\n  - token: ${RED}\n  - token: ${RED}`, 'given twice'],
  [`{"tokens": [{"token": "${RED}", "namespace": null}]}`, 'the namespace is not valid'],
  [`tokens:\n  - token: marker`, 'must be 16 to 512'],
  [`tokens:\n  - ${RED}: red`, 'a field is unknown'],
  [`tokens:\n  - token: "${RED}\n`, 'not valid YAML at line'],
  [`tokens:\n  - token: *${RED}`, 'must name an earlier anchor'],
  [`tokens:\n  - token: ${ADMIN}\n    admin: true`, 'Give a token for clients too'],
  ['', 'needs a list under "tokens:"'],
])('a wrong tokens file is refused without being quoted (%#)', async (file, cause) => {
  const cwd = tempDir({ 'tokens.yaml': file })
  const { status, stderr } = await reprise(['serve', '--port', '0', '--tokens', 'tokens.yaml'], { cwd })
  expect(stderr).toContain(cause)
  expect(stderr).not.toContain('marker')
  expect(status).toBe(2)
})

test('a token variable that is set but empty does not leave the proxy open', async () => {
  const { status, stderr } = await reprise(['serve', '--port', '0'], { env: { REPRISE_TOKEN: '' } })
  expect([status, stderr]).toEqual([2, expect.stringContaining('REPRISE_TOKEN must be')])
})

test("namespaces are refused where a manifest's cache file would join them", async () => {
  const cwd = tempDir({ 'tokens.yaml': TOKENS })
  const args = ['serve', '--port', '0', '--tokens', 'tokens.yaml', '--mas']
  const { status, stderr } = await reprise(args, { cwd, env: { MAS_LLM_CACHE: 'cache.json' } })
  expect([status, stderr]).toEqual([2, expect.stringContaining('Several namespaces would share')])
})

test("a run belongs to its token's namespace, and cannot make a read-only token write", async () => {
  const { proxy, as } = await startService()
  const opened = await as(RED_READER, { path: '/_reprise/runs', body: { mode: 'record' } })
  const { path } = JSON.parse(opened.text)
  const inRun = { ...river, path: path + river.path }
  expect((await as(RED_READER, inRun)).status).toBe(200)
  const loosen = { path: `${path}/_reprise/mode`, method: 'PUT', body: { mode: 'read-write' } }
  expect((await as(RED_READER, loosen)).status).toBe(200)
  expect((await as(RED_READER, inRun)).status).toBe(200)
  expect(contentsOf(proxy.cache)).toEqual({})
  for (const call of [inRun, loosen, { path, method: 'DELETE' }])
    expect((await as(BLUE, call)).status).toBe(404)
  expect(JSON.parse((await as(RED_READER, { path, method: 'DELETE' })).text)).toMatchObject({ calls: 2 })
})
