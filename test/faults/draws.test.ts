import { expect, test } from 'vitest'
import { entryFiles, openaiChat, runCalls, type Seen, startProvider, tempDir } from '../support/index.ts'

const pick = openaiChat.request('Pick a colour')
const [red, green, blue] = [{ text: 'red' }, { text: 'green' }, { text: 'blue' }]
const colours = ({ answers }: { answers: Seen[] }) =>
  answers.map(({ status, text }) => (status === 200 ? openaiChat.textOf(text) : status))

test('a run that samples three times gets three samples, and so does its replay', async () => {
  const provider = await startProvider([red, green, blue])
  const options = { provider, cwd: tempDir() }

  expect(colours(await runCalls([pick, pick, pick], options))).toEqual(['red', 'green', 'blue'])
  expect(colours(await runCalls([pick, pick, pick], options))).toEqual(['red', 'green', 'blue'])
  expect(provider.requests).toHaveLength(3)
})

test('a longer run pays only for the draws that are new', async () => {
  const provider = await startProvider([red, green])
  const options = { provider, cwd: tempDir() }
  await runCalls([pick], options)

  const longer = await runCalls([pick, pick], options)
  expect(colours(longer)).toEqual(['red', 'green'])
  expect(longer.answers.map(({ outcome }) => outcome)).toEqual(['hit', 'miss'])
})

test('a failed call uses up no draw', async () => {
  const provider = await startProvider([red, { status: 503, body: '{}' }, green, blue])
  const options = { provider, cwd: tempDir() }

  expect(colours(await runCalls([pick, pick, pick, pick], options))).toEqual(['red', 503, 'green', 'blue'])
  const replay = await runCalls([pick, pick, pick], { ...options, args: ['--mode', 'strict'] })
  expect(colours(replay)).toEqual(['red', 'green', 'blue'])
})

test('--repeats share gives every repeat the first answer', async () => {
  const cwd = tempDir()
  const run = await runCalls([pick, pick, pick], {
    provider: await startProvider([red]),
    cwd,
    args: ['--repeats', 'share'],
  })
  expect(colours(run)).toEqual(['red', 'red', 'red'])
  expect(entryFiles(`${cwd}/.reprise`)).toHaveLength(1)
})

test('each sample label has answers of its own', async () => {
  const provider = await startProvider([red, green, blue])
  const cwd = tempDir()
  const labelled = (label: string) => ({ ...pick, headers: { ...pick.headers, 'x-reprise-sample': label } })

  expect(colours(await runCalls([pick, labelled('a'), labelled('b')], { provider, cwd }))).toEqual([
    'red',
    'green',
    'blue',
  ])
  expect(colours(await runCalls([pick], { provider, cwd, args: ['--sample', 'b'] }))).toEqual(['blue'])
  expect(colours(await runCalls([pick], { provider, cwd, env: { REPRISE_SAMPLE: 'a' } }))).toEqual(['green'])
})

test('samples asked for at once are drawn at once, and all replay', async () => {
  const provider = await startProvider(async (_, index) => {
    await provider.received(3)
    return [red, green, blue][index]
  })
  const options = { provider, cwd: tempDir(), together: true }

  expect(new Set(colours(await runCalls([pick, pick, pick], options)))).toEqual(
    new Set(['red', 'green', 'blue']),
  )
  const replay = await runCalls([pick, pick, pick], { ...options, args: ['--mode', 'strict'] })
  expect(new Set(colours(replay))).toEqual(new Set(['red', 'green', 'blue']))
})
