import { expect, test } from 'vitest'
import { initOf, OPENAI_CHAT, openCache } from '../doors/support.ts'
import { gate, openaiChat, startProvider, streamReply } from '../support/index.ts'
import { program } from './support.ts'

const river = openaiChat.request('Name a river')

test.each([
  ['inside the cache', 'STEP => [STEP]'],
  ['outside the cache', 'STEP => (configured) => [STEP, ...configured]'],
])('a step %s that returns no answer gives an error, and the cache still closes', async (_, arrange) => {
  const { status, stdout, stderr } = await program(
    `const cache = createReprise({ steps: (${arrange})(async () => {}) })
     for (const _ of [1, 2]) console.log(await ask(cache).then((answer) => answer.status, () => 'rejected'))
     await cache.close()
     console.log('closed')`,
    await startProvider(),
  )
  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: '500\n500\nclosed\n' })
})

test('an onWarning that throws neither crashes the process nor holds back the answer', async () => {
  const { status, stdout, stderr } = await program(
    `const cache = createReprise({ onWarning(message) { throw new Error(message) } })
     console.log((await (await ask(cache)).json()).choices[0].message.content)
     await cache.close()`,
    await startProvider([{ text: 'Danube' }]),
  )
  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: 'Danube\n' })
})

test('a store whose claim cannot be released still delivers the answer', async () => {
  const { status, stdout, stderr } = await program(
    `const files = new Map()
     const store = {
       location: 'memory', get: async (name) => files.get(name), has: async (name) => files.has(name),
       add: async (name, bytes) => Boolean(files.set(name, bytes)), put: async () => {},
       claim: async () => ({ held: async () => true, release: () => Promise.reject(new Error('connection lost')) }),
       async *list() {}, delete: async () => {}, close: async () => {},
     }
     const cache = createReprise({ cache: store })
     console.log((await (await ask(cache)).json()).choices[0].message.content)
     await cache.close()`,
    await startProvider([{ text: 'Danube' }]),
  )
  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: 'Danube\n' })
})

test('a step that throws after asking the provider ends that call', { timeout: 5000 }, async () => {
  const reply = streamReply(openaiChat)
  const provider = await startProvider([{ ...reply, body: [reply.body[0]!, gate().passed] }])
  const cache = openCache({
    provider,
    steps: [
      async (call, next) => {
        await next(call)
        throw new Error('not this one')
      },
    ],
  })
  expect((await cache.fetch(OPENAI_CHAT, initOf(river))).status).toBe(500)
  await provider.requests[0]!.closed
})

test('a strict miss fails the run although a step had a hit first', async () => {
  const provider = await startProvider()
  const recording = openCache({ provider })
  await (await recording.fetch(OPENAI_CHAT, initOf(river))).text()
  const cache = openCache({
    cache: recording.place,
    provider,
    mode: 'strict',
    steps: (configured) => [
      async (call, next) => {
        await next(call)
        return next({ ...call, headers: { ...call.headers, 'x-reprise-sample': 'second opinion' } })
      },
      ...configured,
    ],
  })
  const attempt = async () => {
    const { status, headers } = await cache.fetch(OPENAI_CHAT, initOf(river))
    expect([status, headers.get('x-reprise')]).toEqual([400, 'miss'])
  }
  await expect(cache.run(attempt)).rejects.toThrow(/Strict mode refused/)
})

test('a step cannot loosen a request that asked for strict', async () => {
  const provider = await startProvider()
  const cache = openCache({
    provider,
    steps: (configured) => [(call, next) => next({ ...call, mode: 'off' }), ...configured],
  })
  cache.setMode('strict')
  await (await cache.fetch(OPENAI_CHAT, initOf(river))).text()
  expect(provider.requests).toHaveLength(0)
})
