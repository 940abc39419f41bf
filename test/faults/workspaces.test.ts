import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import {
  type Answer,
  anthropic,
  type Call,
  openaiChat,
  runCalls,
  startProvider,
  tempDir,
  wires,
} from '../support/index.ts'
import { sseData } from '../support/wires/wire.ts'

/** Runs that share one store and one provider, each from a directory of its own. */
async function attempts(answer: Answer) {
  const provider = await startProvider(() => answer)
  const cache = tempDir()
  const run = (cwd: string, calls: Call[], mode = 'strict', env = {}) =>
    runCalls(calls, { provider, cwd, env, args: ['--cache', cache, '--mode', mode] })
  return { provider, run }
}

describe.each(wires)('$name', (wire) => {
  test('a replay from another directory hits, and its answers name that directory', async () => {
    const [first, second] = [tempDir(), join(tempDir({ 'my "new" projét/.keep': '' }), 'my "new" projét')]
    const { provider, run } = await attempts({ text: `Saved as ${first}/notes.md, not in ${first}-old.` })
    const calls = (cwd: string) =>
      [false, true].map((stream) => wire.request('Take notes', { system: `You work in ${cwd}`, stream }))

    await run(first, calls(first), 'read-write')
    expect(provider.requests[0]!.bytes.toString()).toContain(first)

    const { answers } = await run(second, calls(second))
    const expected = `Saved as ${second}/notes.md, not in ${first}-old.`
    expect(answers.map(({ text }) => wire.textOf(text))).toEqual([expected, expected])
  })
})

const wire = openaiChat
const workIn = (dir: string, stream = false) => wire.request(`Work in ${dir}`, { stream })

test('tool arguments split between events are rebound and stay valid JSON', async () => {
  const [first, second] = [tempDir(), join(tempDir({ 'a "b"/.keep': '' }), 'a "b"')]
  const { run } = await attempts({
    toolCalls: ['one', 'two'].map((name) => ({ name: 'write', input: { path: `${first}/${name}` } })),
  })
  await run(first, [workIn(first, true)], 'read-write')

  const { answers } = await run(second, [workIn(second, true)])
  const deltas = sseData(answers[0]!.text).flatMap((chunk) => chunk.choices[0]?.delta.tool_calls ?? [])
  const inputs = [0, 1].map((index) =>
    JSON.parse(
      deltas
        .filter((delta) => delta.index === index)
        .map((delta) => delta.function.arguments)
        .join(''),
    ),
  )
  expect(inputs).toEqual([{ path: `${second}/one` }, { path: `${second}/two` }])
})

test('signed thinking keeps the path that it was signed with', async () => {
  const [first, second] = [tempDir(), tempDir()]
  const { run } = await attempts({ thinking: `I am in ${first}`, text: `You are in ${first}` })
  const recording = await run(first, [anthropic.request(`Work in ${first}`)], 'read-write')

  const replay = await run(second, [anthropic.request(`Work in ${second}`)])
  const [thinking] = JSON.parse(recording.answers[0]!.text).content
  expect(JSON.parse(replay.answers[0]!.text).content).toEqual([
    thinking,
    { type: 'text', text: `You are in ${second}` },
  ])
})

test('a path that the request never held is not rebound', async () => {
  const [first, second] = [tempDir(), tempDir()]
  const { run } = await attempts({ text: `A lucky guess: ${first}` })
  const recording = await run(first, [wire.request('Guess a path')], 'read-write')

  expect((await run(second, [wire.request('Guess a path')])).answers[0]!.text).toBe(
    recording.answers[0]!.text,
  )
})

test('other paths still count', async () => {
  const [first, second] = [tempDir(), tempDir()]
  const { run } = await attempts({})
  await run(first, [workIn(`${first}/src`), workIn(`${first}-old`)], 'read-write')

  const { answers } = await run(second, [
    workIn(`${second}/lib`),
    workIn(`${second}-old`),
    workIn(`${first}/src`),
  ])
  expect(answers.map(({ status }) => status)).toEqual([400, 400, 400])
})

test('a workspace reached through a symbolic link is known by both names', async () => {
  const [first, real, link] = [tempDir(), tempDir(), join(tempDir(), 'link')]
  symlinkSync(real, link)
  const { run } = await attempts({})
  await run(first, [workIn(first), workIn(first)], 'read-write')

  const { answers } = await run(link, [workIn(link), workIn(real)], 'strict', { PWD: link })
  expect(answers.map(({ outcome }) => outcome)).toEqual(['hit', 'hit'])
})

test('the home, temporary directory and run id of an attempt are rebound too', async () => {
  const values = (id: string) => ({ REPRISE_HOME: tempDir(), REPRISE_TEMP: tempDir(), REPRISE_RUN_ID: id })
  const [before, after] = [values('attempt-0001'), values('attempt-000002')]
  const sentence = (env: object) => Object.values(env).join(' and ')
  const { run } = await attempts({ text: sentence(before) })
  await run(tempDir(), [wire.request(sentence(before), { stream: true })], 'read-write', before)

  const { answers } = await run(tempDir(), [wire.request(sentence(after), { stream: true })], 'strict', after)
  expect(wire.textOf(answers[0]!.text)).toBe(sentence(after))
})
