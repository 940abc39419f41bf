// What recording a conversation asks of a store where each look is a request.
import { expect, test, vi } from 'vitest'
import { createReprise } from '../../src/index.ts'
import type { Store } from '../../src/stores/store.ts'
import { cleanUp, openaiChat, reprise, startProvider, tempDir } from '../support/index.ts'
import { listed, open } from './contract.ts'

const TURNS = 30
const tools = [{ type: 'function', function: { name: 'look', description: 'x'.repeat(10_000) } }]

async function conversation() {
  const provider = await startProvider()
  const place = tempDir()
  const real = await open(place)
  const looks: string[] = []
  const store: Store = {
    location: place,
    has: (name) => (looks.push(name), real.has(name)),
    get: (name) => real.get(name),
    add: (name, bytes) => real.add(name, bytes),
    put: (name, bytes) => real.put(name, bytes),
    delete: (name) => real.delete(name),
    claim: (name) => real.claim(name),
    list: (shelf) => real.list(shelf),
    close: () => real.close(),
  }
  const cache = createReprise({ cache: store, upstream: { '*': provider.url }, onWarning() {} })
  cleanUp(() => cache.close())
  const messages: object[] = []
  /** Records one more turn, and gives the names that were looked at. */
  const goOn = async () => {
    messages.push({ role: 'user', content: `Question ${messages.length}` })
    const body = JSON.stringify({ model: 'm', tools, messages })
    const response = await cache.fetch(`${provider.url}/v1/chat/completions`, { method: 'POST', body })
    messages.push({ role: 'assistant', content: openaiChat.textOf(await response.text()) })
    return looks.splice(0)
  }
  const looked: string[][] = []
  for (let i = 0; i < TURNS; i++) looked.push(await goOn())
  const sharedFiles = async () => (await listed(real, 'shared')).length
  return { place, real, messages, goOn, looked, sharedFiles }
}

test('a late turn costs no more looks than an early one: the tools, the last known turn and the new one', async () => {
  const { looked, sharedFiles } = await conversation()
  expect(looked.slice(2).map((names) => names.length)).toEqual(Array(TURNS - 2).fill(3))
  expect(await sharedFiles()).toBe(TURNS)
})

test('after a prune, the next turn puts back all that it needs', async () => {
  const { place, goOn, sharedFiles } = await conversation()
  await reprise(['prune', '--cache', place, '--max-size', '1B', '--yes'])
  expect(await sharedFiles()).toBe(0)
  await goOn()
  expect(await sharedFiles()).toBe(TURNS + 1)
})

test('evicted tools are put back at once, and an evicted early turn within five minutes of talking', async () => {
  const { real, goOn, looked } = await conversation()
  const [toolList, firstTurn] = looked[1] as [string, string]
  for (const name of [toolList, firstTurn]) await real.delete(name)
  const now = performance.now.bind(performance)
  const clock = vi.spyOn(performance, 'now')
  cleanUp(() => clock.mockRestore())
  const goOnAt = (minutes: number) => (clock.mockImplementation(() => now() + minutes * 60_000), goOn())
  await goOnAt(3)
  expect(await real.has(toolList)).toBe(true)
  await goOnAt(5)
  expect(await real.has(firstTurn)).toBe(true)
})

test('recording a conversation again into an emptied store costs as few looks as the first time', async () => {
  const { place, messages, goOn } = await conversation()
  await reprise(['prune', '--cache', place, '--max-size', '1B', '--yes'])
  const history = messages.splice(0)
  const counts = []
  for (let turn = 0; turn < TURNS; turn++) {
    messages.splice(0, Infinity, ...history.slice(0, turn * 2))
    counts.push((await goOn()).length)
  }
  expect(counts.slice(3)).toEqual(Array(TURNS - 3).fill(3))
})
