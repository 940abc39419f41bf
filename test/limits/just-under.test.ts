// What the limits allow is recorded and replayed under a memory cap.
import { expect, test, vi } from 'vitest'
import { openaiChat, plainReply, streamReply } from '../support/index.ts'
import { CHAT, DOORS, filled, MiB, startCapped } from './support.ts'

vi.setConfig({ testTimeout: 240_000, hookTimeout: 240_000 })

const CAP_MIB = 1536
const joined = (...parts: Parameters<typeof filled>) => Buffer.concat([...filled(...parts)])
const listOf = (item: string, count: number) => `[${Array(count).fill(item).join(',')}]`
const saying = (unit: string) => joined('{"messages":[{"role":"user","content":"', unit, 63 * MiB, '"}]}')
const [FIRST, DELTA, ...LAST] = streamReply(openaiChat, { text: 'TEXT' }).body

const EXCHANGES = [
  { name: '63 MiB of text', body: () => saying('a') },
  { name: '63 MiB of escapes', body: () => saying('\\u6771\\n') },
  {
    name: '250,000 messages',
    body: () => `{"messages":${listOf('{"role":"user","content":"a"}', 250_000)}}`,
  },
  { name: '999,000 arrays', body: () => `{"messages":[],"a":${listOf('[]', 999_000)}}` },
  { name: '499,000 objects', body: () => `{"messages":[{"content":${listOf('{"a":1}', 499_000)}}]}` },
  { name: '256 levels', body: () => `{"messages":[${'['.repeat(254)}${']'.repeat(254)}]}` },
  {
    name: 'an answer of 250,000 events',
    reply: () => ({
      headers: { 'content-type': openaiChat.streamType },
      body: FIRST + DELTA!.repeat(250_000) + LAST.join(''),
    }),
  },
  { name: 'an answer of 64 MiB', reply: () => plainReply(openaiChat, { text: 'a'.repeat(64 * MiB) }) },
]

// Past the door, the proxy and the library run the same code, so they take turns.
test.each(EXCHANGES.map((each, i) => ({ ...each, ...DOORS[i % DOORS.length]! })))(
  '$name, through $door',
  async ({ program, body, reply }) => {
    const door = await startCapped(program, CAP_MIB, reply && [reply()])
    const call = { path: CHAT, body: body?.() ?? openaiChat.request('Go on').body }
    const [first, second] = [await door.send(call), await door.send(call)]
    expect([first.status, first.outcome, second.outcome]).toEqual([200, 'miss', 'hit'])
    expect(second.bytes.equals(first.bytes)).toBe(true)
    await door.finish()
  },
)
