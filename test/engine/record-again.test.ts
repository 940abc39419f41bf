import { expect, test } from 'vitest'
import { initOf, OPENAI_CHAT, openCache } from '../doors/support.ts'
import { openaiChat, runCalls, startProvider, tempDir } from '../support/index.ts'

const river = openaiChat.request('Name a river')

test('a run in record mode replaces what an earlier run of this process recorded in read-write', async () => {
  const cache = openCache({ provider: await startProvider([{ text: 'bad' }, { text: 'good' }]) })
  const ask = async () => openaiChat.textOf(await (await cache.fetch(OPENAI_CHAT, initOf(river))).text())
  await cache.run(ask)
  expect((await cache.run({ mode: 'record' }, ask)).value).toBe('good')
})

test('inside a run that shares answers, x-reprise-mode: record replaces a bad one', async () => {
  const provider = await startProvider([{ text: 'bad' }, { text: 'good' }])
  const refresh = openaiChat.request('Name a river', { headers: { 'x-reprise-mode': 'record' } })
  const { answers } = await runCalls([river, refresh], {
    provider,
    cwd: tempDir(),
    args: ['--repeats', 'share'],
  })
  expect(answers.map(({ text }) => openaiChat.textOf(text))).toEqual(['bad', 'good'])
})
