import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { useReprise } from '../../src/testing.ts'
import { ROOT, startProvider } from '../support/index.ts'
import { runnerContract } from './runners.ts'
import { node, project } from './support.ts'

const VITEST = join(ROOT, 'node_modules/vitest/vitest.mjs')

const header = (runner: string, beforeAll: string) => `
import assert from 'node:assert/strict'
import * as runner from '${runner}'
import { useReprise } from 'llm-reprise/testing'
import OpenAI from 'openai'
const cache = useReprise(runner)
const { test, ${beforeAll}: beforeAll } = runner`

describe('Vitest', () => {
  runnerContract({
    extension: 'mjs',
    header: header('vitest', 'beforeAll'),
    args: [VITEST, 'run', '--maxWorkers=2', '--reporter=default'],
    only: (name) => ['-t', name],
    concurrent: (...bodies) =>
      bodies.map((body, i) => `test.concurrent('${i}', async () => ${body})`).join('\n'),
    fakeTimers: 'runner.vi.useFakeTimers()',
  })

  test('a setup file covers a client that is made on import, in worker threads too', async () => {
    const cwd = project({
      'vitest.config.mjs': `export default { test: { setupFiles: ['setup.mjs'], pool: 'threads' } }`,
      'setup.mjs': header('vitest', 'beforeAll'),
      'app.mjs': `import OpenAI from 'openai'\nexport const openai = new OpenAI()`,
      'a.test.mjs': `import { test } from 'vitest'
        import { openai } from './app.mjs'
        const messages = [{ role: 'user', content: 'Never recorded' }]
        test('swallows', () => openai.chat.completions.create({ model: 'm', messages }).catch(() => {}))`,
    })
    const { stderr } = await node([VITEST, 'run'], { cwd, env: { REPRISE_MODE: 'strict', NO_COLOR: '1' } })
    expect(stderr).toMatch(/FAIL.*swallows[^]*Never recorded/)
  })
})

describe('node:test', () => {
  const together = (bodies: string[]) =>
    `runner.describe('together', { concurrency: 2 }, () => {${bodies.map((body, i) => `test('${i}', ${body})`).join('\n')}})`

  runnerContract({
    extension: 'mjs',
    header: header('node:test', 'before'),
    args: ['--test', '--test-concurrency=2', '--test-reporter=tap'],
    only: (name) => [`--test-name-pattern=${name}`],
    concurrent: (...bodies) => together(bodies.map((body) => `() => cache.test(async () => ${body})`)),
    fakeTimers: 'runner.mock.timers.enable()',
  })

  test('gives a subtest its own run, and refuses to guess between tests that overlap', async () => {
    const overlapping = `async () => {
      if (++arrived === 2) release()
      await both
      await cache.tool('roll', () => 4)().catch(() => {})
    }`
    const source = `${header('node:test', 'before')}
      test('outer', async (t) => {
        const own = cache.tempDir()
        await t.test('inner', () => assert.notEqual(cache.tempDir(), own))
        assert.equal(cache.tempDir(), own)
      })
      let arrived = 0, release
      const both = new Promise((resolve) => (release = resolve))
      ${together([overlapping, overlapping])}`
    const options = { cwd: project({ 'a.mjs': source }), provider: await startProvider() }
    const { stdout } = await node(['--test-reporter=tap', 'a.mjs'], options)
    expect(stdout).toMatch(/^ok 1 - outer/m)
    expect(stdout).toMatch(/not ok[^]*Wrap the body of each concurrent test in cache\.test/)
  })
})

test('says what it needs when it is given no runner', () => {
  expect(() => useReprise({} as never)).toThrow(/needs the test runner's hooks/)
})
