import {
  brotliCompressSync,
  brotliDecompressSync,
  deflateSync,
  gunzipSync,
  gzipSync,
  inflateSync,
} from 'node:zlib'
import { describe, expect, test } from 'vitest'
import {
  contentsOf,
  entryFiles,
  openaiChat,
  plainReply,
  type Received,
  serve,
  startProvider,
  streamReply,
} from '../support/index.ts'

const wire = openaiChat
const text = 'naïve 東京 🙂'
const codings = [
  { coding: 'gzip', encode: gzipSync, decode: gunzipSync },
  { coding: 'deflate', encode: deflateSync, decode: inflateSync },
  { coding: 'br', encode: brotliCompressSync, decode: brotliDecompressSync },
]

/** The body as a client would read it, trusting the headers. */
function decoded({ headers, bytes }: Pick<Received, 'headers' | 'bytes'>) {
  expect(Number(headers['content-length'] ?? bytes.length)).toBe(bytes.length)
  const coding = codings.find(({ coding }) => coding === headers['content-encoding'])
  return (coding?.decode(bytes) ?? bytes).toString()
}

describe.each(codings)('$coding', ({ coding, encode }) => {
  test('a compressed answer is stored as text and replays to a client that accepts none', async () => {
    const stream = streamReply(wire, { text })
    const bodies = [plainReply(wire, { text }).body, stream.body.join('')]
    const provider = await startProvider([
      { headers: { 'content-encoding': coding }, body: encode(bodies[0]!) },
      { headers: { 'content-encoding': coding, ...stream.headers }, body: [encode(bodies[1]!)] },
    ])
    const proxy = await serve({ provider })

    for (const [index, body] of bodies.entries()) {
      const accepting = (accepted: string) =>
        proxy.send(
          wire.request('Greet me', { stream: index === 1, headers: { 'accept-encoding': accepted } }),
        )
      expect(decoded(await accepting(coding))).toBe(body)
      const hit = await accepting('identity')
      expect([hit.outcome, hit.headers['content-encoding'], decoded(hit)]).toEqual(['hit', undefined, body])
    }
    expect(Object.values(contentsOf(`${proxy.cache}/answers`))).toEqual([
      expect.stringContaining(text),
      expect.stringContaining(text),
    ])
  })

  test('a compressed request has the key of the plain one', async () => {
    const provider = await startProvider()
    const proxy = await serve({ provider })
    const call = wire.request(text)
    const body = encode(JSON.stringify(call.body))

    const miss = await proxy.send({ ...call, headers: { ...call.headers, 'content-encoding': coding }, body })
    expect(JSON.parse(decoded(provider.requests[0]!))).toEqual(call.body)
    expect(await proxy.send(call)).toMatchObject({ outcome: 'hit', text: miss.text })
  })
})

test('an answer whose compression is cut short is not stored', async () => {
  const body = gzipSync(plainReply(wire).body).subarray(0, -30)
  const proxy = await serve({
    provider: await startProvider([{ headers: { 'content-encoding': 'gzip' }, body }]),
  })

  await proxy.send(wire.request('Greet me')).catch(() => {})
  expect(entryFiles(proxy.cache)).toEqual([])
  expect(await proxy.send(wire.request('Greet me'))).toMatchObject({ status: 200, outcome: 'miss' })
})

test('network chunks that end inside a character corrupt nothing', async () => {
  const { headers, body } = streamReply(wire, { text })
  const whole = Buffer.from(body.join(''))
  const proxy = await serve({
    provider: await startProvider([{ headers, body: [...whole].map((byte) => Uint8Array.of(byte)) }]),
  })

  for (const outcome of ['miss', 'hit']) {
    expect(await proxy.send(wire.request('Greet me', { stream: true }))).toMatchObject({
      outcome,
      text: whole.toString(),
    })
  }
  const stored = Object.values(contentsOf(proxy.cache)).join()
  expect(stored).toContain(text)
  expect(stored).not.toContain('\uFFFD')
})

test('requests that differ only in bytes that are not UTF-8 never share an answer', async () => {
  const proxy = await serve({ provider: await startProvider() })
  const inLatin1 = (word: string) => {
    const call = wire.request(word)
    return { ...call, body: Buffer.from(JSON.stringify(call.body), 'latin1') }
  }
  await proxy.send(inLatin1('café'))
  expect((await proxy.send(inLatin1('cafè'))).outcome).not.toBe('hit')
})
