import { expect, test } from 'vitest'
import {
  entryFiles,
  gate,
  openaiChat,
  type ProviderRequest,
  type Proxy,
  serve,
  startProvider,
  streamReply,
  type Turn,
  tempDir,
} from '../support/index.ts'

const wire = openaiChat
const streamed = wire.request('Pick a colour', { stream: true })
const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => make(index))

/** A stream that stops after its opening until `release`. */
function heldStream(text?: string) {
  const { headers, body } = streamReply(wire, { text })
  const { passed, release } = gate()
  return {
    reply: { headers, body: [...body.slice(0, 3), passed, ...body.slice(3)] },
    whole: body.join(''),
    release,
  }
}

/** Resolves once calls sent earlier are inside the proxy: a later one has been to the provider and back. */
const earlierCallsArrived = (proxy: Proxy) => proxy.send(wire.request('Something else'))

test('ten requests at once make one call, even when the first client hangs up', async () => {
  const held = heldStream()
  const provider = await startProvider([held.reply])
  const proxy = await serve({ provider })

  const first = await proxy.open(streamed)
  const others = times(9, () => proxy.send(streamed))
  await earlierCallsArrived(proxy)
  first.destroy()
  await earlierCallsArrived(proxy)
  held.release()

  expect((await Promise.all(others)).map(({ text }) => text)).toEqual(times(9, () => held.whole))
  expect(provider.requests.filter(({ json }) => json.stream)).toHaveLength(1)
})

test('with the cache off, ten requests make ten calls', async () => {
  const provider = await startProvider()
  const proxy = await serve({ provider, args: ['--mode', 'off'] })
  await Promise.all(times(10, () => proxy.send(streamed)))
  expect(provider.requests).toHaveLength(10)
})

test('a failed call is not shared with those who waited for it', async () => {
  const failing = gate()
  const provider = await startProvider([{ status: 500, body: [failing.passed, '{}'] }])
  const proxy = await serve({ provider })

  const first = proxy.send(streamed)
  await provider.received(1)
  const others = times(3, () => proxy.send(streamed))
  await earlierCallsArrived(proxy)
  failing.release()

  expect((await first).status).toBe(500)
  expect((await Promise.all(others)).map(({ status }) => status)).toEqual([200, 200, 200])
  expect(provider.requests.filter(({ json }) => json.stream)).toHaveLength(2)
})

test('a client that stops reading holds up nobody else', async () => {
  const { headers, body } = streamReply(wire, { text: 'Danube.' })
  const moreThanSocketsHold = `: ${'x'.repeat(16 * 2 ** 20)}\n\n`
  const provider = await startProvider([{ headers, body: [body[0]!, moreThanSocketsHold, ...body.slice(1)] }])
  const proxy = await serve({ provider })

  const stalled = await proxy.open(streamed)
  expect(wire.textOf((await proxy.send(streamed)).text)).toBe('Danube.')
  expect(provider.requests).toHaveLength(1)
  stalled.destroy()
})

/** Five turns, each quoting the answers so far. The key tells the provider which process is calling. */
async function converse(proxy: Proxy, index: number) {
  const turns: Turn[] = []
  for (let turn = 1; turn <= 5; turn++) {
    turns.push({ role: 'user', text: `Step ${turn}` })
    const { text } = await proxy.send(wire.request(turns, { stream: true, apiKey: String(index) }))
    turns.push({ role: 'assistant', text: wire.textOf(text) })
  }
  return turns
}

const callerOf = (request: ProviderRequest) => Number(request.headers.authorization!.slice('Bearer '.length))

function eightProcesses(provider: { url: string }) {
  const cwd = tempDir()
  return Promise.all(times(8, () => serve({ provider, cwd })))
}

test('eight processes that start one conversation make five calls between them', async () => {
  const provider = await startProvider()
  const transcripts = await Promise.all((await eightProcesses(provider)).map(converse))

  expect(transcripts).toEqual(times(8, () => transcripts[0]))
  expect(provider.requests).toHaveLength(5)
})

test('when the caller is killed mid-stream, one of the others takes over: six calls', async () => {
  const provider = await startProvider([{}, {}, heldStream().reply])
  const proxies = await eightProcesses(provider)
  const conversations = Promise.allSettled(proxies.map(converse))
  await provider.received(3)
  await proxies[callerOf(provider.requests[2]!)]!.kill()

  const transcripts = (await conversations).flatMap((result) =>
    result.status === 'fulfilled' ? [result.value] : [],
  )
  expect(transcripts).toEqual(times(7, () => transcripts[0]))
  expect(provider.requests).toHaveLength(6)
  expect(entryFiles(proxies[0]!.cache)).toHaveLength(5)
})

test('a process that lost its claim while suspended does not finish its own, different answer', async () => {
  const held = heldStream('The answer that comes too late.')
  const provider = await startProvider([held.reply, { text: 'The answer that is kept.' }])
  const sleeper = await serve({ provider })
  const other = await serve({ provider, cwd: sleeper.cwd })

  const late = await sleeper.open(streamed)
  sleeper.child.kill('SIGSTOP')
  const kept = await other.send(streamed)
  sleeper.child.kill('SIGCONT')
  held.release()

  await expect(late.toArray()).rejects.toThrow(/aborted/)
  expect(await sleeper.send(streamed)).toMatchObject({ outcome: 'hit', text: kept.text })
})
