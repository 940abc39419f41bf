import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import { connect } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { expect, test } from 'vitest'
import {
  cleanUp,
  contentsOf,
  listen,
  openaiChat,
  reprise,
  serve,
  startProvider,
  tempDir,
} from '../support/index.ts'

const PASSWORD = 'proxy-password-5d1c9e'
const call = openaiChat.request('Name a river')

function relay(url: string, incoming: IncomingMessage, response: ServerResponse) {
  const onward = request(
    url,
    { method: incoming.method, headers: incoming.headers, agent: false },
    (answer) => answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
  )
  incoming.pipe(onward)
}

/** A company's forward proxy, which notes who asked for what. It reaches loopback only. */
async function startForwardProxy() {
  const seen: Array<{ target: string; login: string }> = []
  const note = ({ url, headers }: IncomingMessage) =>
    seen.push({ target: url!, login: atob(headers['proxy-authorization']?.slice('Basic '.length) ?? '') })

  const server = createServer((incoming, response) => {
    note(incoming)
    const { port, pathname } = new URL(incoming.url!)
    relay(`http://127.0.0.1:${port}${pathname}`, incoming, response)
  })
  server.on('connect', (incoming, socket) => {
    note(incoming)
    cleanUp(() => socket.destroy())
    socket.write('HTTP/1.1 200 Connection established\r\n\r\n')
    pipeline(socket, connect(Number(incoming.url!.split(':')[1]), '127.0.0.1'), socket, () => {})
  })
  const { host } = new URL((await listen(server)).url)
  return { seen, host, url: `http://worker:${PASSWORD}@${host}` }
}

/** The stand-in provider behind TLS, with a certificate made for this test. */
async function startTlsProvider() {
  const { url: inner, requests } = await startProvider()
  const cwd = tempDir()
  const options =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test'
  execFileSync('openssl', [...options.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], {
    cwd,
    stdio: 'pipe',
  })
  const certificate = join(cwd, 'cert.pem')
  const keys = { key: readFileSync(join(cwd, 'key.pem')), cert: readFileSync(certificate) }
  const { url } = await listen(
    createTlsServer(keys, (incoming, response) => relay(inner + incoming.url, incoming, response)),
  )
  return { url: url.replace('http:', 'https:'), certificate, requests }
}

test('HTTPS_PROXY carries the call, stays out of the entry, and is not needed for replay', async () => {
  const [forward, provider] = [await startForwardProxy(), await startTlsProvider()]
  const recorder = await serve({
    provider,
    env: { HTTPS_PROXY: forward.url, NODE_EXTRA_CA_CERTS: provider.certificate },
  })
  const { status, text } = await recorder.send(call)

  expect(status, text).toBe(200)
  expect(forward.seen).toEqual([{ target: new URL(provider.url).host, login: `worker:${PASSWORD}` }])
  expect(provider.requests[0]!.headers).not.toHaveProperty('proxy-authorization')
  const written = JSON.stringify([contentsOf(recorder.cache), await recorder.stop()])
  expect(written).not.toContain(PASSWORD)
  expect(written).not.toContain(forward.host)

  const replayer = await serve({ provider, cwd: recorder.cwd, args: ['--mode', 'strict'] })
  expect(await replayer.send(call)).toMatchObject({ outcome: 'hit', text })
})

test('a certificate that nobody vouches for is refused', async () => {
  const provider = await startTlsProvider()
  const { status, text } = await (await serve({ provider })).send(call)
  expect([status, text]).toEqual([502, expect.stringMatching(/cert/i)])
  expect(provider.requests).toEqual([])
})

test.each([
  { NO_PROXY: '', carried: 1 },
  { NO_PROXY: '127.0.0.1', carried: 0 },
])('with NO_PROXY=$NO_PROXY, HTTP_PROXY carries $carried calls', async ({ NO_PROXY, carried }) => {
  const forward = await startForwardProxy()
  const proxy = await serve({ provider: await startProvider(), env: { HTTP_PROXY: forward.url, NO_PROXY } })
  expect((await proxy.send(call)).status).toBe(200)
  expect(forward.seen).toHaveLength(carried)
})

test("a run's program is told to reach reprise directly, and keeps its other exceptions", async () => {
  const forward = await startForwardProxy()
  const env = { HTTP_PROXY: forward.url, NO_PROXY: 'intranet.example' }
  const { stdout } = await reprise(['run', '--', process.execPath, '-p', 'JSON.stringify(process.env)'], {
    env,
  })

  const child = JSON.parse(stdout)
  expect(child.HTTP_PROXY).toBe(forward.url)
  // Clients disagree on which spelling wins.
  for (const exceptions of [child.NO_PROXY, child.no_proxy ?? child.NO_PROXY]) {
    expect(exceptions.split(',')).toEqual(expect.arrayContaining(['intranet.example', '127.0.0.1']))
  }
})
