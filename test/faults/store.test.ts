import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { basename, join, relative, sep } from 'node:path'
import { expect, test } from 'vitest'
import {
  contentsOf,
  entryFiles,
  filesUnder,
  openaiChat,
  type Proxy,
  serve,
  startProvider,
  type Turn,
  tempDir,
} from '../support/index.ts'

const wire = openaiChat
const river = wire.request('Name a river')
const lake = wire.request('Name a lake', { stream: true })
const longChat = wire.request(
  ['One', 'Two', 'Three', 'Four', 'Five'].map(
    (word, at): Turn => ({ role: at % 2 ? 'assistant' : 'user', text: `${word} `.repeat(2000) }),
  ),
)

async function record(...calls: Array<typeof river>) {
  const provider = await startProvider()
  const recorder = await serve({ provider })
  const answers = []
  for (const call of calls) answers.push(await recorder.send(call))
  await recorder.stop()
  const { cwd, cache } = recorder
  return {
    provider,
    cache,
    answers,
    hits: answers.map(({ text }) => ({ outcome: 'hit', text })),
    fileOf: (index: number) => entryFiles(cache).find((path) => path.includes(answers[index]!.key!))!,
    reopen: (mode: string) => serve({ provider, cwd, args: ['--mode', mode] }),
  }
}

const sendAll = (proxy: Proxy, calls: Array<typeof river>) =>
  Promise.all(calls.map((call) => proxy.send(call)))
const rewrite = (path: string, change: (text: string) => string) =>
  writeFileSync(path, change(readFileSync(path, 'utf8')))

test('eight writers of fifty overlapping entries agree, though one is killed', async () => {
  const provider = await startProvider()
  const cwd = tempDir()
  const [victim, ...survivors] = await Promise.all(Array.from({ length: 8 }, () => serve({ provider, cwd })))
  const calls = Array.from({ length: 50 }, (_, index) =>
    wire.request(`Question ${index}`, { stream: index % 2 === 0 }),
  )

  const doomed = calls.map((call) => victim!.send(call))
  const seen = Promise.all(survivors.map((proxy) => sendAll(proxy, calls)))
  const ended = Promise.allSettled(doomed)
  await Promise.any(doomed)
  await victim!.kill()
  await ended

  const texts = (await seen).map((answers) => answers.map(({ text }) => text))
  expect(texts).toEqual(survivors.map(() => texts[0]))
  expect(entryFiles(victim!.cache)).toHaveLength(50)
  const replayed = await sendAll(await serve({ provider, cwd, args: ['--mode', 'strict'] }), calls)
  expect(replayed).toMatchObject(texts[0]!.map((text) => ({ outcome: 'hit', text })))
})

test.each([
  ['cut in half', (text: string) => text.slice(0, text.length / 2)],
  ['emptied', () => ''],
  [
    'left with merge conflict markers',
    (text: string) => `<<<<<<< HEAD\n${text}=======\n${text}>>>>>>> other\n`,
  ],
  ['replaced by other JSON', () => '[1, 2, 3]'],
])('an entry that was %s is named and never served, and the others still hit', async (_, damage) => {
  const { hits, answers, fileOf, reopen } = await record(river, lake)
  rewrite(fileOf(0), damage)

  const strict = await reopen('strict')
  expect(await sendAll(strict, [river, lake])).toMatchObject([{ status: 400 }, hits[1]])
  const { stderr } = await strict.stop()
  expect(stderr).toMatch(/damaged/i)
  expect(stderr).toContain(answers[0]!.key!.slice(0, 8))

  const healer = await reopen('read-write')
  const fresh = await healer.send(river)
  expect(fresh).toMatchObject({ status: 200, outcome: 'miss' })
  expect(await sendAll(healer, [river, lake])).toMatchObject([{ outcome: 'hit', text: fresh.text }, hits[1]])
})

test("an entry copied to another request's name is not served for it", async () => {
  const { fileOf, reopen } = await record(river, wire.request('Name a sea'))
  cpSync(fileOf(1), fileOf(0))
  expect((await (await reopen('strict')).send(river)).status).toBe(400)
})

test('an entry in a newer format is refused by name and left alone', async () => {
  const { cache, fileOf, reopen } = await record(river)
  rewrite(fileOf(0), (text) => text.replace(/("(?:format|version|reprise)": ?)1\b/, '$1999'))
  const before = contentsOf(cache)

  const proxy = await reopen('read-write')
  expect((await proxy.send(river)).outcome).not.toBe('hit')
  expect((await proxy.stop()).stderr).toMatch(/newer|upgrade/i)
  expect(contentsOf(cache)).toEqual(before)
})

test.each([
  ['CRLF line ends', (text: string) => text.replaceAll('\n', '\r\n')],
  ['a byte order mark', (text: string) => `\uFEFF${text}`],
  ["a formatter's pass", (text: string) => JSON.stringify(JSON.parse(text), null, 4)],
  [
    'sorted members',
    (text: string) =>
      JSON.stringify(
        Object.fromEntries(Object.entries(JSON.parse(text)).sort(([a], [b]) => a.localeCompare(b))),
      ),
  ],
])('a store saved with %s replays unchanged', async (_, change) => {
  const { cache, hits, reopen } = await record(river, lake, longChat)
  for (const path of filesUnder(cache).filter((path) => path.endsWith('.json'))) rewrite(path, change)
  expect(await sendAll(await reopen('strict'), [river, lake, longChat])).toMatchObject(hits)
})

test('an answer edited by hand is served', async () => {
  const { fileOf, reopen } = await record(river)
  rewrite(fileOf(0), (text) => text.replaceAll('from the stand-in', 'from an editor'))
  expect(wire.textOf((await (await reopen('strict')).send(river)).text)).toContain('from an editor')
})

test('a hit needs no shared turn and writes nothing', async () => {
  const { cache, hits, reopen } = await record(longChat)
  rmSync(join(cache, 'shared'), { recursive: true })
  const before = contentsOf(cache)

  const proxy = await reopen('read-write')
  expect(await sendAll(proxy, [longChat])).toMatchObject(hits)
  await proxy.stop()
  expect(contentsOf(cache)).toEqual(before)
})

test('a store deleted under a running server is made again', async () => {
  const proxy = await serve({ provider: await startProvider() })
  await proxy.send(longChat)
  const names = filesUnder(proxy.cache).filter((path) => path.endsWith('.json'))
  rmSync(proxy.cache, { recursive: true })

  expect(await proxy.send(longChat)).toMatchObject({ status: 200, outcome: 'miss' })
  expect(filesUnder(proxy.cache).filter((path) => path.endsWith('.json'))).toEqual(names)
})

test('file names are short, legal on Windows and distinct whatever their case', async () => {
  const calls = ['org/tiny:8b', 'ORG/Tiny:8b', 'm'.repeat(300)].map((model) =>
    wire.request('Name a river', { model }),
  )
  const { cache, hits, reopen } = await record(...calls)

  for (const path of filesUnder(cache)) {
    expect(relative(cache, path).replaceAll(sep, '/')).toMatch(/^[\w./-]{1,100}$/)
  }
  expect(new Set(entryFiles(cache).map((path) => basename(path).toLowerCase())).size).toBe(3)
  expect(await sendAll(await reopen('strict'), calls)).toMatchObject(hits)
})

test('a new store is private to its owner, and says once that it holds prompts', async () => {
  const proxy = await serve({ provider: await startProvider() })
  await sendAll(proxy, [river, lake])
  expect(statSync(proxy.cache).mode & 0o077).toBe(0)
  expect((await proxy.stop()).stderr.match(/prompts/g)).toHaveLength(1)
})
