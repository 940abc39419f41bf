// What llm-reprise/testing must do in every test runner.
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { entryFiles, type ProcessOptions, reprise, startProvider, tempDir } from '../support/index.ts'
import { node, project } from './support.ts'

export interface Runner {
  extension: string
  /** Defines `cache`, `test`, `beforeAll`, `assert` and `OpenAI`. */
  header: string
  /** Node's arguments, for two workers. */
  args: string[]
  only: (name: string) => string[]
  /** Declares two tests with these bodies that run at the same time. */
  concurrent: (...bodies: string[]) => string
  fakeTimers: string
}

const ASK = `
// Made before any test, as an application's own module would.
const openai = new OpenAI({ maxRetries: 0 })
const ask = async (content) =>
  (await openai.chat.completions.create({ model: 'm', messages: [{ role: 'user', content }] })).choices[0].message.content
`

const drawing = (name: string) => `
test('${name}', async () => {
  const directory = cache.tempDir()
  const answers = [await ask('Work in ' + directory), await ask('Work in ' + directory)]
  assert.notEqual(answers[0], answers[1])
  assert.ok(answers.every((answer) => answer.endsWith(directory)))
  await ask('I am ${name}')
})`

const OUTER_RUNNER = ['VITEST', 'VITEST_WORKER_ID', 'VITEST_POOL_ID', 'NODE_TEST_CONTEXT']

export function runnerContract({ extension, header, args, only, concurrent, fakeTimers }: Runner) {
  async function suite(bodies: Record<string, string>) {
    const provider = await startProvider(({ json }, index) => ({
      text: `${index}: ${json.messages[0].content}`,
    }))
    const cache = join(tempDir(), 'cache')
    const files = Object.entries(bodies).map(([name, body]) => [
      `${name}.test.${extension}`,
      header + ASK + body,
    ])
    /** Each time from a new directory, and in strict mode with no key. */
    async function run(mode: string, more: string[] = [], options: ProcessOptions & { run?: string[] } = {}) {
      const env = {
        ...Object.fromEntries(OUTER_RUNNER.map((name) => [name, undefined])),
        NO_COLOR: '1',
        REPRISE_CACHE: cache,
        REPRISE_MODE: mode,
        OPENAI_API_KEY: mode === 'strict' ? undefined : 'sk-test-0123456789abcdef',
        ...options.env,
      }
      const cwd = project(Object.fromEntries(files))
      const { status, stdout, stderr } = await node([...args, ...more], { ...options, provider, cwd, env })
      return { status, output: stdout + stderr }
    }
    return { provider, cache, run }
  }
  const passed = { status: 0, output: expect.any(String) }

  test('any subset replays, and workers that re-record share each entry and one log', async () => {
    const { provider, cache, run } = await suite({
      a: drawing('first') + drawing('second'),
      b: drawing('third'),
    })
    expect(await run('read-write')).toEqual(passed)
    expect([provider.requests.length, entryFiles(cache).length]).toEqual([5, 5])
    expect(await run('strict', only('second'))).toEqual(passed)
    expect(provider.requests).toHaveLength(5)

    const state = tempDir()
    expect(await run('record', [], { env: { XDG_STATE_HOME: state } })).toEqual(passed)
    expect(provider.requests).toHaveLength(10)
    const logs = await reprise(['runs', '--json'], { env: { XDG_STATE_HOME: state } })
    expect(logs.stdout.match(/"id": ?"tests-/g)).toHaveLength(1)
  })

  test('under reprise run, each call is cached once and counted there', async () => {
    const { provider, cache, run } = await suite({ a: drawing('first'), b: drawing('second') })
    expect(await run('read-write', [], { run: [] })).toEqual(passed)
    expect([provider.requests.length, entryFiles(cache).length]).toEqual([4, 4])
    expect(await run('strict', [], { run: [] })).toEqual({
      status: 0,
      output: expect.stringContaining('6 of 6 calls'),
    })
  })

  test('a swallowed miss fails its test or its file, and says which request it was', async () => {
    const { run } = await suite({
      a: `test('swallows', () => ask('Never recorded').catch(() => {}))\ntest('is innocent', () => {})`,
      b: `beforeAll(() => ask('Asked in a hook').catch(() => {}))\ntest('follows a hook', () => {})`,
    })
    const { status, output } = await run('strict')
    expect(status).toBe(1)
    expect(output).toContain('Never recorded')
    expect(output).toContain('Asked in a hook')
    expect(output).toMatch(/(?:FAIL|●|not ok).*swallows/)
    expect(output).not.toMatch(/(?:FAIL|●|not ok).*innocent/)
  })

  test('concurrent tests stay apart, and fake timers do no harm', async () => {
    const body = `{
      if (++arrived === 2) release()
      await together
      const directory = cache.tempDir()
      assert.ok((await ask('Work in ' + directory)).endsWith(directory))
    }`
    const { provider, run } = await suite({
      a: `let arrived = 0, release\nconst together = new Promise((resolve) => (release = resolve))\n${concurrent(body, body)}`,
      b: `test('with fake timers', async () => { ${fakeTimers}; assert.equal(await ask('Frozen'), await cache.run(() => ask('Frozen')).then((run) => run.value)) })`,
    })
    expect(await run('read-write')).toEqual(passed)
    expect(provider.requests).toHaveLength(2)
  })
}
