import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { openaiChat, reprise, serve, startProvider } from '../support/index.ts'

const river = openaiChat.request('Name a river')
const withHeaders = (headers: Record<string, string>) => openaiChat.request('Name a river', { headers })

test("a foreign Host or a web page's Origin cannot read the cache", async () => {
  const proxy = await serve({ provider: await startProvider([{ text: 'Danube' }]) })
  const { port } = new URL(proxy.url)
  await proxy.send(river)

  const foreign = [
    { host: `rebound.example:${port}` },
    { host: `localhost.example:${port}` },
    { origin: 'https://page.example' },
    { origin: 'null' },
  ]
  for (const headers of foreign) {
    const { status, text } = await proxy.send(withHeaders(headers as Record<string, string>))
    expect([status, text], JSON.stringify(headers)).toEqual([403, expect.not.stringContaining('Danube')])
  }
  expect((await proxy.send(withHeaders({ host: `localhost:${port}` }))).outcome).toBe('hit')
})

test('serving beyond loopback needs a token', async () => {
  const { status, stderr } = await reprise(['serve', '--port', '0', '--host', '0.0.0.0'])
  expect([status, stderr]).toEqual([2, expect.stringMatching(/token/i)])
})

test('a WebSocket upgrade gets 426, so that clients fall back to HTTP', async () => {
  const headers = { connection: 'Upgrade', upgrade: 'websocket' }
  expect((await (await serve()).send({ path: '/openai/v1/responses', headers })).status).toBe(426)
})

test('a request over --max-body is refused by name, compressed or not', async () => {
  const provider = await startProvider()
  const proxy = await serve({ provider, args: ['--max-body', '10000'] })
  const large = openaiChat.request('x'.repeat(10_000))
  const refused = { status: 413, text: expect.stringContaining('--max-body') }

  expect(await proxy.send(large)).toMatchObject(refused)
  expect(await proxy.send({ ...large, headers: { 'transfer-encoding': 'chunked' } })).toMatchObject(refused)
  expect(
    await proxy.send({
      ...large,
      headers: { 'content-encoding': 'gzip' },
      body: gzipSync(JSON.stringify(large.body)),
    }),
  ).toMatchObject(refused)
  expect(provider.requests).toEqual([])
  expect((await proxy.send(openaiChat.request('x'.repeat(9000)))).status).toBe(200)
})

test('a small request that unpacks to 8 GiB is refused', async () => {
  const proxy = await serve({ provider: await startProvider() })
  const member = gzipSync(Buffer.alloc(8 * 2 ** 20, ' '))
  const body = Buffer.concat(Array.from({ length: 1024 }, () => member))

  expect((await proxy.send({ ...withHeaders({ 'content-encoding': 'gzip' }), body })).status).toBe(413)
  expect((await proxy.send(river)).status).toBe(200)
})

test('a request may nest 256 deep and no deeper', async () => {
  const provider = await startProvider()
  const proxy = await serve({ provider })
  const nested = (depth: number) => ({
    ...river,
    body: JSON.stringify(river.body).replace(
      /}$/,
      `,"deep":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`,
    ),
  })

  for (const depth of [257, 1_000_000]) {
    expect(await proxy.send(nested(depth))).toMatchObject({
      status: 400,
      text: expect.stringContaining('256'),
    })
  }
  expect(provider.requests).toEqual([])
  expect((await proxy.send(nested(256))).status).toBe(200)
})
