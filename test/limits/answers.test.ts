// An answer past a limit reaches the client whole, is reported, and is not stored.
import { describe, expect, test, vi } from 'vitest'
import { entryFiles, open, openaiChat, plainReply, streamReply } from '../support/index.ts'
import { compressed, DOORS, digestOf, filled, MiB, startCapped } from './support.ts'

vi.setConfig({ testTimeout: 240_000, hookTimeout: 240_000 })

const CAP_MIB = 768
const [OPENING, CLOSING] = plainReply(openaiChat, { text: 'TEXT' }).body.split('TEXT')
const [FIRST, DELTA, ...LAST] = streamReply(openaiChat, { text: 'TEXT' }).body
const longDelta = DELTA!.replace('TEXT', 'a'.repeat(100_000))

const ANSWERS = [
  {
    name: 'JSON that is larger than the cap, in brotli',
    coding: 'br',
    type: 'application/json',
    chunks: () => filled(OPENING!, 'a', CAP_MIB * MiB, CLOSING!),
  },
  {
    name: 'a stream of 300 MiB, in gzip',
    coding: 'gzip',
    type: 'text/event-stream',
    chunks: () => filled(FIRST!, longDelta, 300 * MiB, LAST.join('')),
  },
  {
    name: 'a stream of 30 million blank lines, in deflate',
    coding: 'deflate',
    type: 'text/event-stream',
    chunks: () => filled(FIRST!, '\n\n', 60 * MiB, LAST.join('')),
  },
  {
    name: 'an answer of 20 million empty objects, in gzip',
    coding: 'gzip',
    type: 'application/json',
    chunks: () => filled('{"data":[', '{},', 60 * MiB, '{}]}'),
  },
]

describe.each(ANSWERS)('$name', ({ coding, type, chunks }) => {
  let made: Promise<[Buffer, string]> | undefined

  test.each(DOORS)('passes through $door', async ({ program }) => {
    const [body, digest] = await (made ??= Promise.all([compressed(coding, chunks()), digestOf(chunks())]))
    const headers = { 'content-type': type, 'content-encoding': coding }
    const door = await startCapped(program, CAP_MIB, [{ headers, body }])
    expect(await digestOf(await open(door.url, openaiChat.request('Go on')))).toBe(digest)
    expect(entryFiles(door.cache)).toEqual([])
    expect(await door.finish()).toContain('it is over 256 MiB')
  })
})
