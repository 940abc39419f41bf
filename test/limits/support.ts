import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { request } from 'node:http'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { constants, createBrotliCompress, createDeflate, createGzip } from 'node:zlib'
import { expect } from 'vitest'
import {
  type Call,
  CLI,
  openaiChat,
  ROOT,
  reprise,
  type Script,
  send,
  start,
  startProvider,
} from '../support/index.ts'

export const MiB = 2 ** 20
export const CHAT = openaiChat.request('').path

export const DOORS = [
  { door: 'the proxy', program: [CLI, 'serve', '--port', '0'] },
  { door: 'the library', program: [join(ROOT, 'test/limits/library-door.mjs')] },
]

/**
 * Starts a door in a process that dies if it takes more than `capMiB` of memory: in all on Linux, and for
 * its heap anywhere. An idle Node counts some 150 MiB, most of it the stacks of its threads.
 */
export async function startCapped(program: string[], capMiB: number, script?: Script, env = {}) {
  const provider = await startProvider(script)
  const node = [process.execPath, `--max-old-space-size=${capMiB / 2}`, ...program]
  const capped = ['sh', '-c', `ulimit -d ${capMiB * 1024} && exec "$@"`, 'sh', ...node]
  const [command, ...args] = process.platform === 'linux' ? capped : node
  const server = start(command!, args, { provider, env })
  const url = (await server.printed(/listening on (http:\/\/[\d.]+:\d+)\s/))[1]!
  return {
    provider,
    cache: join(server.cwd, '.reprise'),
    send: (call: Call) => send(url, call),
    pour: (call: Call, chunks: Iterable<Buffer>) => pour(url, call, chunks),
    url,
    /** Shows that it is still well, and gives the report of all its calls. */
    async finish() {
      expect((await send(url, openaiChat.request('Are you well?'))).status).toBe(200)
      const { status, stderr } = await server.stop()
      expect(status, stderr).toBe(0)
      return (await reprise(['runs', '--json', '--limit', '1'])).stdout
    },
  }
}

/** Sends chunks with no stated length until the answer starts. Gives that, and how much had been sent. */
async function pour(url: string, { path, headers }: Call, chunks: Iterable<Buffer>) {
  const outgoing = request(url + path, { method: 'POST', headers })
  let sent = 0
  const source = Readable.from(chunks, { highWaterMark: 1 }).on('data', (chunk) => (sent += chunk.length))
  source.pipe(outgoing)
  const [response] = await once(outgoing, 'response')
  source.destroy()
  const text = (await buffer(response)).toString()
  outgoing.destroy()
  return { status: response.statusCode, headers: response.headers, text, sent }
}

/** `before`, then `unit` over and over for about `size` bytes, then `after`. */
export function* filled(before: string, unit: string, size: number, after: string) {
  const block = Buffer.from(unit.repeat(Math.floor(MiB / unit.length)))
  yield Buffer.from(before)
  for (let done = 0; done < size; done += MiB) yield block
  yield Buffer.from(after)
}

export const ENCODERS = {
  gzip: () => createGzip({ level: 1 }),
  deflate: () => createDeflate({ level: 1 }),
  br: () => createBrotliCompress({ params: { [constants.BROTLI_PARAM_QUALITY]: 2 } }),
}

export const compressed = (coding: string, chunks: Iterable<Buffer>) =>
  buffer(Readable.from(chunks).pipe(ENCODERS[coding]()))

export async function digestOf(chunks: Iterable<Buffer> | AsyncIterable<Buffer>) {
  const hash = createHash('sha1')
  for await (const chunk of chunks) hash.update(chunk)
  return hash.digest('hex')
}
