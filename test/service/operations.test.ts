import { once } from 'node:events'
import { request } from 'node:http'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { eventually } from '../stores/contract.ts'
import {
  CLI,
  entryFiles,
  gate,
  openaiChat,
  type Proxy,
  reprise,
  send,
  serve,
  startProvider,
  startReprise,
  streamReply,
} from '../support/index.ts'

const river = openaiChat.request('Name a river')
const metricsOf = async (proxy: Proxy) => (await proxy.send({ path: '/_reprise/metrics' })).text.split('\n')
const untilMetric = (proxy: Proxy, line: string) =>
  eventually(async () => (await metricsOf(proxy)).includes(line))

/** Every answer stops after its first event, until `release`. */
async function holdingProvider() {
  const { passed, release } = gate()
  const provider = await startProvider(() => {
    const { headers, body } = streamReply(openaiChat, { text: 'The Danube' })
    return { headers, body: [body[0]!, passed, ...body.slice(1)] }
  })
  return { provider, release }
}

test('metrics count calls from the start, under labels that no request chooses', async () => {
  const provider = await startProvider([{}, { status: 429, body: '{}' }])
  const proxy = await serve({ provider })
  const odd = openaiChat.request('Name a lake', { model: 'marker' })
  for (const call of [river, river, river, odd, { path: '/marker/v1' }]) await proxy.send(call)
  const lines = await metricsOf(proxy)
  expect(lines).toEqual(
    expect.arrayContaining([
      'reprise_calls_total{namespace="",outcome="hit",reason=""} 2',
      'reprise_calls_total{namespace="",outcome="miss",reason="absent"} 2',
      'reprise_tokens_total{namespace="",outcome="hit",side="input"} 240',
      'reprise_not_stored_total{namespace="",reason="failed"} 1',
      'reprise_refused_requests_total{code="reprise_unknown_route"} 1',
      '# TYPE reprise_call_duration_seconds histogram',
      'reprise_call_duration_seconds_bucket{namespace="",outcome="hit",le="+Inf"} 2',
      'reprise_call_duration_seconds_count{namespace="",outcome="hit"} 2',
      'reprise_store_up 1',
      'reprise_in_flight_bytes 0',
      expect.stringMatching(/^process_resident_memory_bytes \d+/),
    ]),
  )
  expect(lines.join()).not.toContain('marker')
})

test('JSON logs tell of each call, and hold no prompt, answer or key', async () => {
  const provider = await startProvider([{ text: 'marker answer' }])
  const proxy = await serve({ provider, args: ['--log-format', 'json'] })
  const call = openaiChat.request('marker prompt', { model: 'small', apiKey: 'marker-key' })
  const { key } = await proxy.send(call)
  await proxy.send(call)
  await proxy.send({ ...call, body: '{"marker": ' })
  const { stdout, stderr } = await proxy.stop()
  expect(
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { event: 'listening', url: proxy.url },
    { event: 'warning', level: 'warn', message: expect.stringContaining('Started a cache') },
    { event: 'call', outcome: 'miss', reason: 'absent', key, model: 'small', providerStatus: 200 },
    { event: 'call', outcome: 'hit', key, usage: { input: 120, output: 30 } },
    { event: 'call', outcome: 'rejected', error: 'reprise_malformed' },
    { event: 'draining' },
    { event: 'stopped', calls: 3, hits: 1 },
  ])
  expect(stdout + stderr).not.toContain('marker')
})

test('on SIGTERM a stream in flight is finished and stored, and idle connections hold nothing up', async () => {
  const { provider, release } = await holdingProvider()
  const proxy = await serve({ provider, args: ['--drain', '1h'] })
  const unused = connect(Number(new URL(proxy.url).port), '127.0.0.1')
  const unusedClosed = once(unused, 'close')
  await once(unused, 'connect')
  const { path, headers, body } = openaiChat.request('Name a river', { stream: true })
  const response = await fetch(proxy.url + path, { method: 'POST', headers, body: JSON.stringify(body) })
  const stopped = proxy.stop()
  await unusedClosed
  await expect(proxy.send(river)).rejects.toThrow('ECONNREFUSED')
  release()
  expect(openaiChat.textOf(await response.text())).toBe('The Danube')
  expect((await stopped).status).toBe(0)
  expect(entryFiles(proxy.cache)).toHaveLength(1)
})

test.each([
  ['--drain has passed', '50ms'],
  ['a second signal comes', '1h'],
])('a stream is cut, and not stored, once %s', async (_, limit) => {
  const { provider } = await holdingProvider()
  const proxy = await serve({ provider, args: ['--drain', limit] })
  const body = text(await proxy.open(openaiChat.request('Name a river', { stream: true })))
  void proxy.stop()
  if (limit === '1h') void proxy.printed(/waiting for 1/).then(() => proxy.stop('SIGINT'))
  await expect(body).rejects.toThrow('aborted')
  expect((await proxy.finished).status).toBe(0)
  expect(entryFiles(proxy.cache)).toEqual([])
})

test('requests beyond --max-in-flight wait their turn, and one that hangs up gives its place back', async () => {
  const { provider, release } = await holdingProvider()
  const proxy = await serve({ provider, args: ['--max-in-flight', '1MB'] })
  const large = (i: number) => openaiChat.request(`${i} ${'x'.repeat(60_000)}`, { stream: true })
  const answers = [0, 1, 2, 3, 4].map((i) => proxy.send(large(i)))
  await untilMetric(proxy, 'reprise_requests_waiting 3')
  const impatient = request(proxy.url + river.path, { method: 'POST' }).on('error', () => {})
  impatient.end('{}')
  await untilMetric(proxy, 'reprise_requests_waiting 4')
  impatient.destroy()
  await untilMetric(proxy, 'reprise_requests_waiting 3')
  await provider.received(2)
  expect(provider.requests).toHaveLength(2)
  release()
  for (const answer of await Promise.all(answers)) expect(openaiChat.textOf(answer.text)).toBe('The Danube')
  // Alone, a request may be larger than the bound.
  expect((await proxy.send(openaiChat.request('x'.repeat(2_000_000), { stream: true }))).status).toBe(200)
  await untilMetric(proxy, 'reprise_in_flight_bytes 0')
})

test('an upload of unannounced length is told to retry when it outgrows the room that is left', async () => {
  const { provider, release } = await holdingProvider()
  const proxy = await serve({ provider, args: ['--max-in-flight', '1MB'] })
  const held = await proxy.open(openaiChat.request('Name a river', { stream: true }))
  const large = openaiChat.request('x'.repeat(600_000), { stream: true })
  const upload = { ...large, headers: { 'transfer-encoding': 'chunked', connection: 'keep-alive' } }
  const refused = await proxy.send(upload)
  expect([refused.status, refused.headers['retry-after']]).toEqual([503, '1'])
  release()
  await text(held)
  await untilMetric(proxy, 'reprise_in_flight_bytes 0')
  expect((await proxy.send(upload)).status).toBe(200)
  expect(provider.requests).toHaveLength(2)
})

test('a large answer makes new requests wait while it is recorded, and while its hit is unread', async () => {
  const { passed, release } = gate()
  const { headers, body } = streamReply(openaiChat, { text: 'The Danube' })
  const padding = `: ${'x'.repeat(16_000_000)}\n\n`
  const provider = await startProvider([{ headers, body: [padding, passed, ...body] }, {}])
  const proxy = await serve({ provider, args: ['--max-in-flight', '8MB'] })
  const large = openaiChat.request('Name a lake', { stream: true })
  const untilFull = () =>
    eventually(async () =>
      (await metricsOf(proxy)).some((line) => /^reprise_in_flight_bytes \d{8}/.test(line)),
    )
  for (const outcome of ['miss', 'hit']) {
    const unread = await proxy.open(large)
    expect(unread.headers['x-reprise']).toBe(outcome)
    await untilFull()
    const next = proxy.send(river)
    await untilMetric(proxy, 'reprise_requests_waiting 1')
    release()
    expect(await text(unread)).toHaveLength(padding.length + body.join('').length)
    expect((await next).status).toBe(200)
    await untilMetric(proxy, 'reprise_in_flight_bytes 0')
  }
})

test('a run keeps the options that come in a body of unannounced length', async () => {
  const proxy = await serve({ provider: await startProvider() })
  const open = {
    path: '/_reprise/runs',
    body: { mode: 'strict' },
    headers: { 'transfer-encoding': 'chunked' },
  }
  for (let i = 0; i < 2; i++)
    expect(JSON.parse((await proxy.send(open)).text)).toMatchObject({ mode: 'strict' })
})

test('its log is named "serve"', async () => {
  const proxy = await serve({ provider: await startProvider() })
  await proxy.send(river)
  await proxy.stop()
  expect((await reprise(['runs', '--json'])).stdout).toMatch(/"name": ?"serve"/)
})

test('a proxy that is started inside a strict run is strict', async () => {
  const inner = [process.execPath, CLI, 'serve', '--port', '0', '--mode', 'record']
  const provider = await startProvider()
  const run = startReprise(['run', '--mode', 'strict', '--', ...inner], { provider })
  const [, url] = await run.printed(/listening on (\S+) /)
  expect((await send(url!, river)).headers['x-reprise-error']).toBe('reprise_miss')
  expect(provider.requests).toEqual([])
})
