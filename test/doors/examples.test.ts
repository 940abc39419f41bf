import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { entryFiles, ROOT, serve, startProvider } from '../support/index.ts'
import { node, project } from './support.ts'

test.each([
  { way: 'run', args: ['examples/ask.mjs'], run: [] },
  { way: 'register', args: ['--import', 'llm-reprise/register', 'examples/ask.mjs'] },
  { way: 'the library', args: ['examples/library.mjs'] },
  { way: 'testing', args: ['--test', 'examples/testing.mjs'], prints: /pass 1/ },
])('the example for $way records, then replays with no key', async ({ args, run, prints = /Danube/ }) => {
  const provider = await startProvider([{ text: 'Danube' }])
  const cwd = project({})
  cpSync(join(ROOT, 'examples'), join(cwd, 'examples'), { recursive: true })
  for (const env of [{ OPENAI_API_KEY: 'sk-test-0123456789abcdef' }, { REPRISE_MODE: 'strict' }]) {
    const result = await node(args, { run, provider, cwd, env })
    expect(result).toMatchObject({ status: 0, stdout: expect.stringMatching(prints) })
  }
  expect(provider.requests).toHaveLength(1)
})

test('the example of a run over HTTP gets two draws, and the same two again', async () => {
  const proxy = await serve({ provider: await startProvider([{ text: 'red' }, { text: 'green' }]) })
  for (const served of ['0 of 2', '2 of 2']) {
    const result = await node([join(ROOT, 'examples/http-run.mjs')], { env: { REPRISE_URL: proxy.url } })
    expect(result).toMatchObject({ stdout: 'red\ngreen\n', stderr: expect.stringContaining(served) })
  }
  expect(entryFiles(proxy.cache)).toHaveLength(2)
})
