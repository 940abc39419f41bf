import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { type Call, entryFiles, openaiChat, reprise, serve, startProvider } from '../support/index.ts'

const wire = openaiChat
const river = wire.request('Name a river')
const lake = wire.request('Name a lake')
const inMode = (mode: string, call: Call) => ({
  ...call,
  headers: { ...call.headers, 'x-reprise-mode': mode },
})

// `river` is recorded as "old" and `lake` is not recorded; from then on the provider says "new".
const modes = [
  { mode: 'read-write', answers: ['old', 'new'], stored: ['old', 'new'] },
  { mode: 'read', answers: ['old', 'new'], stored: ['old', 400] },
  { mode: 'record', answers: ['new', 'new'], stored: ['new', 'new'] },
  { mode: 'strict', answers: ['old', 400], stored: ['old', 400] },
  { mode: 'off', answers: ['new', 'new'], stored: ['old', 400] },
]

test.each(modes.flatMap((row) => ['flag', 'header'].map((by) => ({ ...row, by }))))(
  '$mode, set by $by, answers $answers and leaves $stored',
  async ({ mode, by, answers, stored }) => {
    const provider = await startProvider((_, index) => ({ text: index === 0 ? 'old' : 'new' }))
    const base = await serve({ provider })
    await base.send(river)
    const proxy = by === 'flag' ? await serve({ provider, cwd: base.cwd, args: ['--mode', mode] }) : base
    const read = async (from: typeof proxy, calls: Call[]) =>
      (await Promise.all(calls.map(from.send))).map(({ status, text }) =>
        status === 200 ? wire.textOf(text) : status,
      )

    expect(
      await read(
        proxy,
        [river, lake].map((call) => (by === 'flag' ? call : inMode(mode, call))),
      ),
    ).toEqual(answers)
    expect(
      await read(
        base,
        [river, lake].map((call) => inMode('strict', call)),
      ),
    ).toEqual(stored)
    expect(provider.requests).toHaveLength(1 + answers.filter((answer) => answer === 'new').length)
  },
)

test('a variable sets the mode, and a flag beats it', async () => {
  const options = { provider: await startProvider(), env: { REPRISE_MODE: 'strict' } }
  expect((await (await serve(options)).send(river)).status).toBe(400)
  expect((await (await serve({ ...options, args: ['--mode', 'read'] })).send(river)).status).toBe(200)
})

test('nothing loosens a server that was started strict', async () => {
  const provider = await startProvider()
  const proxy = await serve({ provider, args: ['--mode', 'strict'] })

  const change = await reprise(['mode', 'off'], { env: { REPRISE_URL: proxy.url } })
  expect(change.status).not.toBe(0)
  expect(change.stderr).toContain('strict')
  for (const { mode } of modes) expect((await proxy.send(inMode(mode, river))).status).toBe(400)
  expect(provider.requests).toEqual([])
  expect(existsSync(proxy.cache)).toBe(false)
})

test('`reprise mode` changes a running server', async () => {
  const proxy = await serve({ provider: await startProvider() })
  await proxy.send(river)

  for (const [mode, outcome] of Object.entries({ off: 'bypass', 'read-write': 'hit' })) {
    expect((await reprise(['mode', mode], { env: { REPRISE_URL: proxy.url } })).status).toBe(0)
    expect((await proxy.send(river)).outcome).toBe(outcome)
  }
})

test('control headers reach neither the provider nor the key', async () => {
  const provider = await startProvider()
  const proxy = await serve({ provider })

  const { key } = await proxy.send(inMode('record', river))
  await proxy.send(wire.request('Name a river', { headers: { 'x-reprise-sample': 'second' } }))
  expect(await proxy.send(river)).toMatchObject({ outcome: 'hit', key })
  expect(provider.requests.flatMap(({ headers }) => Object.keys(headers)).join()).not.toContain('reprise')
})

test('an unknown mode in a header is refused, with the known ones', async () => {
  const provider = await startProvider()
  const { status, text } = await (await serve({ provider })).send(inMode('stricct', river))
  expect([status, text]).toEqual([400, expect.stringContaining('read-write')])
  expect(provider.requests).toEqual([])
})

test('other endpoints pass through uncached, and strict refuses them', async () => {
  const provider = await startProvider((_, index) => ({ status: 200, body: `{"id":"batch-${index}"}` }))
  const proxy = await serve({ provider })
  const batch = { path: '/openai/v1/batches', body: { input_file_id: 'file-1' } }

  expect(await proxy.send(batch)).toMatchObject({ outcome: 'bypass', text: '{"id":"batch-0"}' })
  expect(await proxy.send(batch)).toMatchObject({ outcome: 'bypass', text: '{"id":"batch-1"}' })
  expect((await proxy.send(inMode('strict', batch))).status).toBe(400)
  expect(provider.requests).toHaveLength(2)
  expect(entryFiles(proxy.cache)).toEqual([])
})
