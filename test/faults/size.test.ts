import { createHash, randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import {
  entryFiles,
  filesUnder,
  openaiChat,
  serve,
  startProvider,
  streamReply,
  type Turn,
} from '../support/index.ts'

const wire = openaiChat

test.runIf(existsSync('/proc/self/io'))(
  'a store of 20,000 entries is neither read for a hit nor rewritten for a miss',
  async () => {
    const provider = await startProvider()
    const recorder = await serve({ provider })
    const call = wire.request('Name a river')
    const { key } = await recorder.send(call)
    const entry = readFileSync(entryFiles(recorder.cache)[0]!, 'utf8')
    for (let index = 0; index < 20_000; index++) {
      const name = createHash('sha256').update(String(index)).digest('hex').slice(0, key!.length)
      const folder = join(recorder.cache, 'answers', name.slice(0, 2))
      mkdirSync(folder, { recursive: true })
      writeFileSync(join(folder, `${name}.json`), entry.replaceAll(key!, name))
    }

    const proxy = await serve({ provider, cwd: recorder.cwd })
    const systemCalls = (kind: 'syscr' | 'syscw') =>
      Number(new RegExp(`${kind}: (\\d+)`).exec(readFileSync(`/proc/${proxy.child.pid}/io`, 'utf8'))![1])
    expect((await proxy.send(call)).outcome).toBe('hit')
    expect(systemCalls('syscr')).toBeLessThan(2000)
    expect((await proxy.send(wire.request('Name a lake'))).outcome).toBe('miss')
    expect(systemCalls('syscw')).toBeLessThan(2000)
  },
)

test('a request with a 20 MB image is recorded, and one changed byte misses', async () => {
  const provider = await startProvider()
  const proxy = await serve({ provider })
  const image = randomBytes(20_000_000)
  const withImage = () => {
    const content = [
      { type: 'image_url', image_url: { url: `data:image/png;base64,${image.toString('base64')}` } },
    ]
    return wire.request([], { extra: { messages: [{ role: 'user', content }] } })
  }

  const { text } = await proxy.send(withImage())
  expect(provider.requests[0]!.bytes.equals(Buffer.from(JSON.stringify(withImage().body)))).toBe(true)
  expect(await proxy.send(withImage())).toMatchObject({ outcome: 'hit', text })
  image[10_000_000]! ^= 1
  expect((await proxy.send(withImage())).outcome).toBe('miss')
})

test('a stream of 100,000 events replays whole', async () => {
  const { headers, body } = streamReply(wire, { text: 'Danube ' })
  const whole = Buffer.from([body[0], body[1]!.repeat(100_000), ...body.slice(2)].join(''))
  const proxy = await serve({ provider: await startProvider([{ headers, body: [whole] }]) })

  for (const expected of ['miss', 'hit']) {
    const { outcome, bytes } = await proxy.send(wire.request('Name many rivers', { stream: true }))
    expect({ outcome, whole: bytes.equals(whole) }).toEqual({ outcome: expected, whole: true })
  }
})

test('a long conversation takes space for its turns, not for every request that repeats them', async () => {
  const proxy = await serve({ provider: await startProvider() })
  const turns: Turn[] = []
  for (let turn = 0; turn < 40; turn++) {
    turns.push({ role: 'user', text: randomBytes(10_000).toString('hex') })
    turns.push({ role: 'assistant', text: wire.textOf((await proxy.send(wire.request(turns))).text) })
  }
  const stored = filesUnder(proxy.cache).reduce((sum, path) => sum + statSync(path).size, 0)
  expect(stored).toBeLessThan(3 * JSON.stringify(turns).length)
})
