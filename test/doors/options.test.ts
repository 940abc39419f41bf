import { join } from 'node:path'
import { expect, test } from 'vitest'
import { createReprise } from '../../src/index.ts'
import { entryFiles, openaiChat, startProvider, tempDir } from '../support/index.ts'
import { initOf, node, OPENAI_CHAT, openCache, project } from './support.ts'

const river = initOf(openaiChat.request('Name a river'))

const program = (options: object) =>
  project({
    'program.mjs': `import { createReprise } from 'llm-reprise'
      const cache = createReprise(${JSON.stringify(options)})
      const answer = await cache.fetch('${OPENAI_CHAT}', ${JSON.stringify(river)})
      console.log(answer.status)
      await answer.text()`,
  })

test('a mode in the code does not loosen REPRISE_MODE=strict', async () => {
  const provider = await startProvider()
  const options = { cwd: program({ mode: 'record' }), provider, env: { REPRISE_MODE: 'Strict' } }
  expect((await node(['program.mjs'], options)).stdout).toBe('400\n')
  expect(provider.requests).toEqual([])
})

test('a path may start with ~', async () => {
  const HOME = tempDir()
  const cwd = program({ cache: '~/recordings' })
  await node(['program.mjs'], { cwd, provider: await startProvider(), env: { HOME } })
  expect(entryFiles(join(HOME, 'recordings'))).toHaveLength(1)
})

test('a sample may be a number, which names the same answers as its text', async () => {
  const cache = openCache({ provider: await startProvider(), sample: 1 })
  const ask = async () => {
    const answer = await cache.fetch(OPENAI_CHAT, river)
    await answer.text()
    return answer.headers.get('x-reprise')
  }
  const outcomes = [await ask()]
  for (const sample of ['1', 0, '0']) outcomes.push((await cache.run({ sample }, ask)).value)
  expect(outcomes).toEqual(['miss', 'hit', 'miss', 'hit'])
})

test('a path in place of the options is told their form', () => {
  expect(() => createReprise('.reprise' as never)).toThrow(/must be an object, such as \{ cache/)
})

test('under register, a wrong variable is named, and the program does not start', async () => {
  const options = { cwd: project({}), env: { REPRISE_MODE: 'replay' } }
  expect(await node(['--import', 'llm-reprise/register', '-p', '"started"'], options)).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringMatching(/^reprise: REPRISE_MODE must be one of .*\n$/),
  })
})
