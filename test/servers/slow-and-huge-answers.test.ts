import { setTimeout } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { entryFiles, openaiChat, serve, startProvider, streamReply } from '../support/index.ts'

const call = openaiChat.request('Think hard', { stream: true })

test('a stream silent for 45 seconds completes, keeps its claim and is stored', async () => {
  const { headers, body } = streamReply(openaiChat)
  const provider = await startProvider([
    { headers, body: [...body.slice(0, 3), setTimeout(45_000), ...body.slice(3)] },
  ])
  const caller = await serve({ provider })
  const waiter = await serve({ provider, cwd: caller.cwd })

  const live = caller.send(call)
  await provider.received(1)
  expect(await Promise.all([live, waiter.send(call)])).toMatchObject([
    { outcome: 'miss', text: body.join('') },
    { outcome: 'hit', text: body.join('') },
  ])
  expect(provider.requests).toHaveLength(1)
})

test('an answer over 256 MiB is passed on whole, reported and not stored', async () => {
  const { headers, body } = streamReply(openaiChat)
  const mebibyte = `: ${'x'.repeat(2 ** 20)}\n\n`
  const chunks = [body[0]!, ...Array.from({ length: 257 }, () => mebibyte), ...body.slice(1)]
  const proxy = await serve({ provider: await startProvider([{ headers, body: chunks }]) })

  let received = 0
  for await (const chunk of await proxy.open(call)) received += chunk.length
  expect(received).toBe(chunks.reduce((sum, chunk) => sum + chunk.length, 0))
  expect(entryFiles(proxy.cache)).toEqual([])
  expect((await proxy.stop()).stderr).toMatch(/256 MiB|too large/)
})
