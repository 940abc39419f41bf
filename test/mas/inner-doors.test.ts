// The library, in processes under `reprise run` with a manifest.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { ROOT, reprise, startProvider, tempDir } from '../support/index.ts'
import { cacheStep, faultStep, keyOf, pipeline, project, readJson } from './support.ts'

const WORKER = `
  import { createReprise } from '${pathToFileURL(join(ROOT, 'dist/index.js')).href}'
  const cache = createReprise()
  for (const content of process.argv.slice(2)) {
    const body = JSON.stringify({ model: 'm', messages: [{ role: 'user', content }] })
    const url = process.env.OPENAI_BASE_URL + '/chat/completions'
    await (await cache.fetch(url, { method: 'POST', body })).text()
  }
  await cache.close()`

/** In `script`, `ask` starts a worker that asks each of its arguments. */
async function run(cwd: string, ref: string, script: string) {
  const provider = await startProvider()
  const worker = join(tempDir({ 'worker.mjs': WORKER }), 'worker.mjs')
  const shell = ['sh', '-c', `ask() { "${process.execPath}" "${worker}" "$@"; }; ${script}`]
  const flags = ['--infra-ref', ref, '--upstream', `openai=${provider.url}`]
  expect((await reprise(['run', ...flags, '--', ...shell], { cwd })).status).toBe(0)
  return provider.requests
}

test("write_mode: replace keeps what the command's earlier processes recorded", async () => {
  const cwd = project({
    'cache.json': JSON.stringify({ [keyOf('Old')]: 'from MAS' }),
    's.yaml': pipeline(cacheStep({ write_mode: 'replace' })),
  })
  expect(await run(cwd, 's', 'ask Shared A && ask Shared B')).toHaveLength(3)
  expect(Object.keys(readJson(cwd, 'cache.json'))).toEqual(['Shared', 'A', 'B'].map((q) => keyOf(q)))
})

test("a ref means the run's manifest, wherever the run and the process start", async () => {
  const root = project({ 's.yaml': pipeline(cacheStep()), 'sub/s.yaml': pipeline(cacheStep()) })
  await run(join(root, 'sub'), 's.yaml', 'ask A')
  await run(root, 's', `cd "${tempDir()}" && ask B`)
  expect(Object.keys(readJson(root, 'cache.json'))).toEqual([keyOf('A'), keyOf('B')])
})

test('a lone fault_inject turns the default cache off there too', async () => {
  const cwd = project({ 'f.yaml': pipeline(faultStep({})) })
  await run(cwd, 'f', 'ask A')
  expect(existsSync(join(cwd, '.reprise'))).toBe(false)
})
