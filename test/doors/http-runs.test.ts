import { expect, test, vi } from 'vitest'
import { MOST_OPEN_RUNS, OpenRuns } from '../../src/proxy/open-runs.ts'
import { openInstance } from '../../src/setup/instance.ts'
import { resolveSettings } from '../../src/setup/settings.ts'
import { cleanUp, openaiChat, type Proxy, send, serve, startProvider, tempDir } from '../support/index.ts'

async function openRun(proxy: Proxy, body: object = {}) {
  const { url } = JSON.parse((await proxy.send({ path: '/_reprise/runs', body })).text)
  return {
    url,
    ask: async (text: string) => openaiChat.textOf((await send(url, openaiChat.request(text))).text),
    close: async () => JSON.parse((await send(url, { method: 'DELETE', path: '' })).text),
  }
}

const echo = () => startProvider(({ json }, index) => ({ text: `${index} ${json.messages[0].content}` }))

test('open runs have their own values, draws, mode and report', async () => {
  const proxy = await serve({ provider: await echo() })
  const [a, b] = [await openRun(proxy, { temp: '/work/a' }), await openRun(proxy, { temp: 'C:\\work\\b' })]
  expect([await a.ask('/work/a'), await a.ask('/work/a')]).toEqual(['0 /work/a', '1 /work/a'])
  expect(await b.ask('C:\\work\\b')).toBe('0 C:\\work\\b')

  await send(a.url, { method: 'PUT', path: '/_reprise/mode', body: { mode: 'strict' } })
  expect((await send(a.url, openaiChat.request('New'))).status).toBe(400)
  expect(await b.ask('New')).toBe('2 New')

  expect(await a.close()).toMatchObject({ calls: 3, hits: 0, refused: 1 })
  expect(await b.close()).toMatchObject({ calls: 2, hits: 1, refused: 0 })
  expect(await a.close()).toMatchObject({ error: { code: 'reprise_unknown_run' } })
  expect((await send(a.url, openaiChat.request('New'))).status).toBe(404)
})

test('in record mode, only runs that name one command share what they record', async () => {
  const proxy = await serve({ provider: await echo(), args: ['--mode', 'record'] })
  const answers: string[] = []
  for (const command of [null, null, 'suite', 'suite'])
    answers.push(await (await openRun(proxy, { command })).ask('Hi'))
  expect(answers).toEqual(['0 Hi', '1 Hi', '2 Hi', '2 Hi'])
})

test('a run cannot loosen a strict server, and bad options are named', async () => {
  const proxy = await serve({ args: ['--mode', 'strict'] })
  const open = (body: unknown) => proxy.send({ path: '/_reprise/runs', body })
  expect(JSON.parse((await open({ mode: 'record' })).text).mode).toBe('strict')
  for (const [body, status, words] of [
    ['{', 400, 'JSON object'],
    [[], 400, 'JSON object'],
    [{ tmp: '/a/b' }, 400, 'no option'],
    [{ temp: 'relative' }, 400, 'absolute path'],
    [{ name: 7 }, 400, 'must be text'],
    [{ command: '../x' }, 400, 'letters, digits'],
    [{ name: 'x'.repeat(70_000) }, 413, '64 KiB'],
  ] as const)
    expect(await open(body)).toMatchObject({ status, text: expect.stringContaining(words) })
})

test('runs are bounded in number, in idle time and in age', async () => {
  const instance = await openInstance(resolveSettings({ cache: tempDir() }))
  cleanUp(() => instance.close())
  vi.useFakeTimers()
  cleanUp(() => vi.useRealTimers())
  const runs = new OpenRuns(instance)
  const open = () => runs.open({}, instance.engine.root).id
  const [busy, idle] = Array.from({ length: MOST_OPEN_RUNS }, open) as [string, string]
  expect(open).toThrow(/runs are open/)

  for (let halfHours = 1; halfHours < 48; halfHours++) {
    vi.advanceTimersByTime(1_800_000)
    runs.use(busy)
  }
  expect(() => runs.use(idle)).toThrow(/not open/)
  expect(open).not.toThrow()
  vi.advanceTimersByTime(1_800_000)
  expect(() => runs.use(busy)).toThrow(/not open/)
})
