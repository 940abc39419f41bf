import { cpSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { entryFiles, ROOT, reprise, startProvider, tempDir } from '../support/index.ts'

const PYTHON = process.env.TEST_PYTHON ?? join(ROOT, '.tools/python/bin/python')

const SWALLOWS = `
import openai

def test_swallows():
    try:
        openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": "Never recorded"}])
    except openai.BadRequestError:
        pass
`

test('the pytest example, recorded with eight workers, replays with four from another directory', async () => {
  const provider = await startProvider(({ json }) => {
    const path = json.messages[0].content.split(' to ')[1]
    return { toolCalls: [{ name: 'write', input: { path, text: 'It is long.' } }] }
  })
  const cache = tempDir()
  const pytest = (mode: string, args: string[], env = {}) => {
    const cwd = tempDir()
    cpSync(join(ROOT, 'examples/pytest'), cwd, { recursive: true })
    writeFileSync(join(cwd, 'swallows.py'), SWALLOWS)
    const command = [PYTHON, '-m', 'pytest', `--basetemp=${tempDir()}`, ...args]
    return reprise(['run', '--cache', cache, '--mode', mode, '--', ...command], { provider, cwd, env })
  }

  expect(
    await pytest('read-write', ['-n', '8'], { OPENAI_API_KEY: 'sk-test-0123456789abcdef' }),
  ).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('8 passed'),
  })
  expect(entryFiles(cache)).toHaveLength(8)
  await provider.stop()

  expect(await pytest('strict', ['-n', '4'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('8 passed'),
    stderr: expect.stringContaining('8 of 8 calls'),
  })
  expect(await pytest('strict', ['swallows.py'])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('Never recorded'),
  })
})
