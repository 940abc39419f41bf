// What needs no real server: addresses, and servers that misbehave.
import { once } from 'node:events'
import { createServer as createHttpServer, type RequestListener } from 'node:http'
import { type AddressInfo, createServer } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test, vi } from 'vitest'
import { parseRedisAddress } from '../../src/stores/redis-address.ts'
import { SILENCE_MS } from '../../src/stores/watchdog.ts'
import {
  CLI,
  cleanUp,
  listen,
  openaiChat,
  runCalls,
  send,
  startProvider,
  startReprise,
} from '../support/index.ts'
import { eventually, nameOf, open } from './contract.ts'

const name = nameOf('one')

async function openFakeS3(listener: RequestListener) {
  vi.stubEnv('AWS_ENDPOINT_URL_S3', (await listen(createHttpServer(listener))).url)
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'id')
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'secret')
  vi.stubEnv('AWS_SESSION_TOKEN', 'marker-session')
  cleanUp(() => vi.unstubAllEnvs())
  return open('s3://bucket/team/')
}

test.each([
  [
    'redis://cache',
    { nodes: [{ host: 'cache', port: 6379 }], location: 'redis://cache', prefix: 'reprise/' },
  ],
  ['REDISS://:p%40ss@[::1]:7/2', { tls: true, password: 'p@ss', db: 2, location: 'rediss://[::1]:7/2' }],
  ['redis://secret@cache/', { username: undefined, password: 'secret', location: 'redis://cache' }],
  ['redis://ci:a/b#c@d?e@cache', { username: 'ci', password: 'a/b#c@d?e', location: 'redis://ci:@cache' }],
  ['redis://ci:@cache?prefix=a:b/', { username: 'ci', password: undefined, prefix: 'a:b/' }],
  ['rediss+cluster://a:1,b:2', { cluster: true, tls: true, nodes: [{ port: 1 }, { host: 'b', port: 2 }] }],
])('%s is understood', (url, expected) => {
  expect(parseRedisAddress(url, undefined)).toMatchObject(expected)
})

test.each([
  ['redis://user:marker', 'is written redis://'],
  ['"redis://:marker@127.0.0.1"', 'is not a URL'],
  ['redis:/:marker@127.0.0.1', 'is not a URL'],
  ['redis//:marker@127.0.0.1', 'is not a URL'],
  ['user:marker@127.0.0.1', 'is not a URL'],
  ['127.0.0.1:6379', 'is not a URL'],
  ['redis://127.0.0.1?password=marker', 'is written redis://'],
  ['redis://:marker%@127.0.0.1', 'Write it as %25'],
  ['redis://:marker@127.0.0.1:1,127.0.0.1:2', 'need redis+cluster://'],
  ['redis+cluster://:marker@127.0.0.1/1', 'no numbered databases'],
  ['s3://id:marker@bucket', 'Credentials go in the AWS variables'],
  ['s3://bucket/../marker', 'is written s3://'],
  ['s3://bucket/marker', 'needs AWS_ACCESS_KEY_ID'],
  ['gs://marker', 'gs:// is not a kind of cache'],
])('%s is refused without being quoted', async (url, cause) => {
  const { message } = await open(url).catch((error) => error)
  expect(message).toContain(cause)
  expect(message).not.toContain('marker')
})

test.each(['redis', 'redis+cluster'])(
  'a silent %s server is waited for once, and the run ends',
  async (scheme) => {
    const server = createServer((socket) => socket.resume().on('error', () => {}))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    cleanUp(() => server.close())
    const args = ['--cache', `${scheme}://:marker@127.0.0.1:${(server.address() as AddressInfo).port}`]
    const calls = Array.from({ length: 40 }, (_, i) => openaiChat.request(`Question ${i}`))
    const { answers, status, stderr } = await runCalls(calls, { provider: await startProvider(), args })
    expect(answers.map((answer) => answer.status)).toEqual(calls.map(() => 200))
    expect(stderr).toMatch(/cannot be read/)
    expect(stderr).not.toContain('marker')
    expect(status).toBe(4)
  },
)

test('a write whose reply was lost counts as ours', async () => {
  let stored: Buffer | undefined
  const store = await openFakeS3(async (request, response) => {
    if (request.method === 'GET') return response.end(stored)
    if (stored) return response.writeHead(412).end()
    stored = await buffer(request)
    return response.destroy()
  })
  expect(await store.add(name, Buffer.from('ours'))).toBe(true)
  expect(await store.add(name, Buffer.from('ours'))).toBe(false)
})

test('a write that is answered late counts as ours, though it was sent twice', async () => {
  let stored: Buffer | undefined
  const store = await openFakeS3(async (request, response) => {
    if (request.method === 'GET') response.end(stored)
    else if (stored) response.writeHead(412).end()
    else stored = await buffer(request)
  })
  expect(await store.add(name, Buffer.from('ours'))).toBe(true)
})

test('a server that ignores conditions on writes is not recorded to', async () => {
  const objects = new Set<string | undefined>()
  const store = await openFakeS3(({ method, url }, response) => {
    if (method === 'PUT') objects.add(url)
    response.writeHead(objects.has(url) ? 200 : 404).end()
    if (method === 'DELETE') objects.delete(url)
  })
  for (const _ of [1, 2]) await expect(store.claim(name)).rejects.toThrow('ignores If-None-Match')
  expect(objects.size).toBe(0)
})

test('a busy server is asked again, a refusal is not, and a cut value is never returned', async () => {
  const script: RequestListener[] = [
    (_, response) => response.writeHead(503).end('<Error><Code>SlowDown</Code></Error>'),
    (_, response) => response.writeHead(200, { 'content-length': 5 }).write('wh', () => response.destroy()),
    (request, response) => response.end(`${request.url} ${request.headers['x-amz-security-token']?.length}`),
    (_, response) =>
      response.writeHead(400).end('<Error><Code>ExpiredToken</Code><Token>marker</Token></Error>'),
  ]
  const store = await openFakeS3((request, response) => script.shift()!(request, response))
  const id = name.split('/')[1]!
  expect(String(await store.get(name))).toBe(`/bucket/team/answers/${id.slice(0, 2)}/${id}.json 14`)
  await expect(store.get(name)).rejects.toThrow(/^S3 answered 400 ExpiredToken. Renew [\w ,]+$/)
})

test('a large value may take longer than a silence, as long as it keeps arriving', async () => {
  const pieces = (SILENCE_MS + 1000) / 100
  const store = await openFakeS3(async (_, response) => {
    for (let i = 0; i < pieces; i++) await sleep(100, response.write(Buffer.alloc(100_000)))
    response.end()
  })
  expect((await store.get(name))!.length).toBe(pieces * 100_000)
})

test('one object that always fails does not keep the rest out of use', async () => {
  const store = await openFakeS3((request, response) => {
    response.writeHead(request.url!.includes(`answers/${name.slice(8, 10)}/`) ? 500 : 200).end('value')
  })
  await expect(store.get(name)).rejects.toThrow('S3 answered 500')
  expect(String(await eventually(() => store.get(nameOf('two'))))).toBe('value')
})

test('a proxy inside `run --clock` signs with the real time', async () => {
  const dates: string[] = []
  await openFakeS3((request, response) => {
    dates.push(String(request.headers['x-amz-date']))
    response.writeHead(404).end()
  })
  const inner = [process.execPath, CLI, 'serve', '--port', '0', '--cache', 's3://bucket/team']
  const env = Object.fromEntries(Object.entries(process.env).filter(([key]) => key.startsWith('AWS_')))
  const options = { provider: await startProvider(), env }
  const run = startReprise(['run', '--clock', '2001-01-01T00:00Z', '--', ...inner], options)
  const [, url] = await run.printed(/listening on (\S+) /)
  expect((await send(url!, { path: '/_reprise/ready' })).text).toContain('"up"')
  const signedAt = Date.parse(dates[0]!.replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'))
  expect(Math.abs(signedAt - Date.now())).toBeLessThan(15 * 60_000)
})
