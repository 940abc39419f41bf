// A request past a limit is refused by name, in less memory than it would take to hold it.
import { beforeAll, describe, expect, test, vi } from 'vitest'
import { initOf, OPENAI_CHAT, openCache } from '../doors/support.ts'
import { openaiChat, startProvider } from '../support/index.ts'
import { CHAT, compressed, DOORS, ENCODERS, filled, MiB, startCapped } from './support.ts'

vi.setConfig({ testTimeout: 240_000, hookTimeout: 240_000 })

const CAP_MIB = 448
const UPLOAD = {
  path: '/openai/v1/audio/transcriptions',
  headers: { 'content-type': 'multipart/form-data; boundary=b' },
}
const OPENING = '{"model":"m","messages":[{"role":"user","content":"'
const chatOf = (size: number) => filled(OPENING, 'a', size, '"}]}')
const uploadOf = (size: number) =>
  filled(
    '--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n',
    'a',
    size,
    '\r\n--b--\r\n',
  )

/** Each would outgrow the cap. */
const bombs = new Map<string, Buffer>()
beforeAll(async () => {
  for (const coding in ENCODERS) bombs.set(coding, await compressed(coding, chatOf(CAP_MIB * MiB)))
  bombs.set('upload', await compressed('br', uploadOf(CAP_MIB * MiB)))
})

function expectRefusal({ status, headers, text }, code: string, limit: string) {
  expect([status, headers['x-reprise-error']]).toEqual([code === 'reprise_too_large' ? 413 : 400, code])
  expect(openaiChat.errorMessageOf(text)).toContain(limit)
}

describe.each(DOORS)('$door', ({ program }) => {
  test('refuses 2 GiB, as JSON or as an upload, soon after the first 64 MiB', async () => {
    const door = await startCapped(program, CAP_MIB)
    for (const [call, chunks] of [
      [{ path: CHAT }, chatOf(2048 * MiB)],
      [UPLOAD, uploadOf(2048 * MiB)],
    ] as const) {
      const answer = await door.pour(call, chunks)
      expectRefusal(answer, 'reprise_too_large', '64 MiB')
      expect(answer.sent).toBeLessThan(512 * MiB)
    }
    expect(door.provider.requests).toHaveLength(0)
    await door.finish()
  })

  test('refuses compression bombs, one after another', async () => {
    const door = await startCapped(program, CAP_MIB)
    for (const [name, body] of bombs) {
      const { path, headers } = name === 'upload' ? UPLOAD : { path: CHAT, headers: {} }
      const encoding = { 'content-encoding': name === 'upload' ? 'br' : name }
      const answer = await door.send({ path, headers: { ...headers, ...encoding }, body })
      expectRefusal(answer, 'reprise_too_large', '64 MiB')
    }
    expect(door.provider.requests).toHaveLength(0)
    await door.finish()
  })

  test('refuses millions of levels, wherever they stand', async () => {
    const door = await startCapped(program, CAP_MIB)
    for (const path of [CHAT, '/openai/v1/completions']) {
      for (const [opening, level] of [
        ['{"a":', '['],
        ['{"messages":[', '{"a":'],
        ['{"messages":[],"a":', '[{"a":'],
      ] as const) {
        const body = Buffer.concat([...filled(opening, level, 8 * MiB, '')])
        expectRefusal(await door.send({ path, body }), 'reprise_too_deep', '256')
      }
    }
    expect(door.provider.requests).toHaveLength(0)
    await door.finish()
  })

  test.each([
    ['messages', '{"messages":[', '{"role":"user","content":"a"},', '{}]}', '250,000 messages'],
    ['top-level members', '{', '"a":1,', '"messages":[]}', '250,000 top-level members'],
    ['arrays', '{"a":[', '[],', '[]]}', '1,000,000 JSON values'],
    ['objects', '{"messages":[{"content":[', '{"a":1},', '{}]}]}', '1,000,000 JSON values'],
  ])('refuses 60 MiB of tiny %s', async (_, before, unit, after, limit) => {
    const door = await startCapped(program, 1024)
    const body = Buffer.concat([...filled(before, unit, 60 * MiB, after)])
    expectRefusal(await door.send({ path: CHAT, body }), 'reprise_too_large', limit)
    await door.finish()
  })

  test('refuses an upload of 60 MiB of tiny parts', async () => {
    const door = await startCapped(program, CAP_MIB)
    const part = '--b\r\nContent-Disposition: form-data; name="a"\r\n\r\nx\r\n'
    const body = Buffer.concat([...filled('', part, 60 * MiB, '--b--\r\n')])
    expectRefusal(await door.send({ ...UPLOAD, body }), 'reprise_malformed', '1000')
    await door.finish()
  })

  test('takes exactly --max-body bytes, before or after decompression, and no more', async () => {
    const door = await startCapped(program, CAP_MIB, [], { REPRISE_MAX_BODY: '1MiB' })
    for (const coding of [undefined, ...Object.keys(ENCODERS)]) {
      const statuses = []
      for (const size of [MiB, MiB + 1]) {
        const plain = Buffer.from(`${OPENING.padEnd(size - 4, 'a')}"}]}`)
        const body = coding ? await compressed(coding, [plain]) : plain
        const headers = coding ? { 'content-encoding': coding } : undefined
        statuses.push((await door.send({ path: CHAT, headers, body })).status)
      }
      expect(statuses).toEqual([200, 413])
    }
  })
})

test('the proxy refuses a stated length before the body comes', async () => {
  const door = await startCapped(DOORS[0]!.program, CAP_MIB)
  const answer = await door.pour({ path: CHAT, headers: { 'content-length': `${2 ** 40}` } }, [
    Buffer.from('{'),
  ])
  expectRefusal(answer, 'reprise_too_large', '64 MiB')
})

test("the library counts the bytes of an SDK's string, and of a tool's arguments", async () => {
  const provider = await startProvider()
  const cache = openCache({ provider, maxBody: '1MiB' })
  const text = 'é'.repeat(MiB / 2)
  expect((await cache.fetch(OPENAI_CHAT, initOf(openaiChat.request(text)))).status).toBe(413)
  await expect(cache.tool('echo', (given) => given)(text)).rejects.toMatchObject({
    code: 'reprise_too_large',
  })
  expect(provider.requests).toHaveLength(0)
})
