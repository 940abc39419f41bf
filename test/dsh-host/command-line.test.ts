// The real `dsh` on Node 24, with the built plugin. Only the provider is a stand-in.
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import {
  CLI,
  CLOSED_URL,
  entryFiles,
  type Provider,
  type ProviderRequest,
  ROOT,
  start,
  startProvider,
  tempDir,
} from '../support/index.ts'

const NODE = process.env.TEST_NODE24 ?? ''
if (!NODE) throw new Error('Set TEST_NODE24 to the path of a Node 24 binary: DSH does not boot on Node 20.')
const DSH = join(ROOT, 'test/dsh-host/cli/node_modules/.bin/dsh')
const NO_TITLE = { id: 'session-title-llm', disabled: true }

interface AttemptOptions {
  /** A strict attempt gets its address, and no key. */
  provider?: Provider
  task?: string
  rows?: object[]
  env?: Record<string, string>
  /** Put in the workspace as `given.txt`. */
  given?: string
  /** Mount the plugin by the package's own patch, in place of a row with the config. */
  bundled?: boolean
  /** Start DSH under `reprise run` with these flags. */
  run?: string[]
}

async function attempt(
  config: Record<string, unknown>,
  { provider, task = 'Write a note.', rows = [], env, given, bundled, run }: AttemptOptions = {},
) {
  const folder = tempDir()
  const [workspace, home, statsFile, patch] = ['workspace', 'home', 'stats.json', 'patch.yml'].map((name) =>
    join(folder, name),
  ) as [string, string, string, string]
  mkdirSync(workspace)
  if (given) writeFileSync(join(workspace, 'given.txt'), given)
  mkdirSync(join(home, 'node_modules'), { recursive: true })
  symlinkSync(ROOT, join(home, 'node_modules/llm-reprise'))
  const row = { id: 'rerun-llm-cache', name: 'llm-reprise/dsh', config: { statsFile, ...config } }
  writeFileSync(
    patch,
    bundled ? readFileSync(join(ROOT, 'cordis.patch.yml')) : JSON.stringify([{ insert: [row] }, ...rows]),
  )
  const outer = run ? [CLI, 'run', ...run, '--', NODE] : []
  const result = await start(NODE, [...outer, DSH, '--profile', 'headless', '--patch', patch, task], {
    cwd: workspace,
    env: {
      HOME: home,
      DSH_HOME: home,
      RERUN_WORKSPACE: workspace,
      DEEPSEEK_BASE_URL: provider?.url ?? CLOSED_URL,
      DEEPSEEK_SEARCH_BASE_URL: CLOSED_URL,
      DEEPSEEK_API_KEY: (config.mode ?? env?.REPRISE_MODE) === 'strict' ? undefined : 'test-key',
      DSH_TELEMETRY_DISABLED: '1',
      ...env,
    },
  }).finished
  return {
    ...result,
    workspace,
    stats: () => JSON.parse(readFileSync(statsFile, 'utf8')),
    note: () => readFileSync(join(workspace, 'note.txt'), 'utf8'),
  }
}

const resultsIn = ({ json }: ProviderRequest) =>
  json.messages.filter(({ role }: any) => role === 'tool').length

/** Writes note.txt, reads given.txt, and ends. */
function model(request: ProviderRequest) {
  if (!request.json.tools) return { text: 'A title' }
  const workspace = /working directory is (\S+)\./.exec(request.json.messages[0].content)![1]!
  const write = {
    name: 'write',
    input: { file_path: join(workspace, 'note.txt'), content: `${Math.random()}` },
  }
  const read = { name: 'read', input: { file_path: join(workspace, 'given.txt') } }
  const steps = [
    { toolCalls: [write] },
    { toolCalls: [read] },
    { text: `Done in ${workspace}: ${Math.random()}` },
  ]
  return steps[resultsIn(request)]!
}

test('an attempt replays strictly in another workspace, with no key and no provider', async () => {
  const root = tempDir()
  const provider = await startProvider(model)
  const first = await attempt({ root }, { provider, given: 'one' })
  expect(first).toMatchObject({ status: 0, stdout: expect.stringContaining(`Done in ${first.workspace}`) })
  expect(first.stats()).toEqual({ hits: 0, misses: 4 })

  const second = await attempt({ root, mode: 'strict' }, { provider, given: 'one' })
  expect(second).toMatchObject({ status: 0, stdout: first.stdout.replace(first.workspace, second.workspace) })
  expect(second.stats()).toEqual({ hits: 4, misses: 0 })
  expect(second.note()).toBe(first.note())
  expect(provider.requests).toHaveLength(4)
})

test("the package's own patch mounts the plugin, and the variables configure it", async () => {
  const env = { REPRISE_CACHE: tempDir() }
  const provider = await startProvider(model)
  const first = await attempt({}, { bundled: true, env, provider })
  const second = await attempt({}, { bundled: true, provider, env: { ...env, REPRISE_MODE: 'strict' } })
  expect(second).toMatchObject({ status: 0, stderr: expect.stringContaining('4 of 4 calls served') })
  expect(second.note()).toBe(first.note())
})

test('inside `reprise run` a call is cached once, and strict mode is inherited', async () => {
  const [root, outerCache] = [tempDir(), tempDir()]
  const provider = await startProvider(model)
  const run = ['--cache', outerCache, '--upstream', `deepseek=${provider.url}`]
  const first = await attempt({ root }, { provider, run, rows: [NO_TITLE] })
  expect(first.stderr.match(/\d+ of \d+ calls served/g)).toEqual(['0 of 3 calls served'])
  expect([entryFiles(root).length, entryFiles(outerCache).length]).toEqual([3, 0])

  const options = { provider, run: [...run, '--mode', 'strict'], rows: [NO_TITLE], task: 'Another task.' }
  expect((await attempt({ root, mode: 'read-write' }, options)).stderr).toContain('CACHE_MISS')
  expect((await attempt({ root, mode: 'strict' }, { provider, rows: [NO_TITLE] })).status).toBe(0)
  expect(provider.requests).toHaveLength(3)
})

test("another provider's address is a miss that names it, and another timeout is a hit", async () => {
  const root = tempDir()
  const provider = await startProvider(() => ({ text: 'From the stand-in' }))
  await attempt({ root }, { provider, rows: [NO_TITLE] })
  const rerun = (config: object, env = {}) =>
    attempt({ root, mode: 'strict' }, { provider, env, rows: [NO_TITLE, { id: 'llm-deepseek', config }] })
  const [patient, byRow, byVariable] = await Promise.all([
    rerun({ streamIdleTimeoutMs: 900_000 }),
    rerun({ baseURL: CLOSED_URL }),
    rerun({}, { DEEPSEEK_BASE_URL: CLOSED_URL }),
  ])
  expect(patient.stats()).toEqual({ hits: 1, misses: 0 })
  for (const result of [byRow, byVariable])
    expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining('adapterSettings.baseURL') })
})

test('a web search is recorded, and a strict attempt never searches', async () => {
  const root = tempDir()
  const search = await startProvider(() => {
    const found = { type: 'web_search_result', url: `https://example.com/${Math.random()}`, title: 'Peas' }
    return {
      status: 200,
      body: JSON.stringify({ content: [{ type: 'web_search_tool_result', content: [found] }] }),
    }
  })
  const provider = await startProvider((request) =>
    resultsIn(request) === 0
      ? { toolCalls: [{ name: 'web_search', input: { queries: ['peas'] } }] }
      : { text: request.json.messages.at(-1).content },
  )
  const env = { DEEPSEEK_SEARCH_BASE_URL: search.url, DEEPSEEK_API_KEY: 'test-key' }
  const options = { provider, env, rows: [NO_TITLE] }
  const first = await attempt({ root }, options)
  expect(first.stdout).toContain('https://example.com/')
  expect(await attempt({ root, mode: 'strict' }, options)).toMatchObject({ status: 0, stdout: first.stdout })

  rmSync(entryFiles(root).find((file) => readFileSync(file, 'utf8').includes('"tool:web_search"'))!)
  expect((await attempt({ root, mode: 'strict' }, options)).status).toBe(1)
  expect([search.requests.length, provider.requests.length]).toEqual([1, 2])
})

test('two variants that start together share steps one and two, and each replays', async () => {
  const root = tempDir()
  const provider = await startProvider(model)
  const both = (config: Record<string, unknown>) =>
    Promise.all(['one', 'two'].map((given) => attempt(config, { given, rows: [NO_TITLE], provider })))
  const recorded = await both({ root })
  expect(provider.requests.map(resultsIn)).toEqual([0, 1, 2, 2])

  for (const [i, rerun] of (await both({ root, mode: 'strict' })).entries()) {
    const { stdout, workspace } = recorded[i]!
    expect(rerun).toMatchObject({ status: 0, stdout: stdout.replace(workspace, rerun.workspace) })
    expect(rerun.stats()).toEqual({ hits: 3, misses: 0 })
  }
})

test('a recording that a tool result took over the compaction threshold replays by default', async () => {
  const root = tempDir()
  // The second answer alone stays under 80% of the window; the 30 KB that it reads go over.
  const provider = await startProvider((request) => ({
    ...model(request),
    ...(resultsIn(request) === 1 && { usage: { input: 795_000, output: 30 } }),
  }))
  const options = { provider, given: `${'word '.repeat(20)}\n`.repeat(300), rows: [NO_TITLE] }
  await attempt({ root }, options)
  expect(provider.requests.at(-1)!.json.messages.at(-1).content).toContain('pruned')

  const second = await attempt({ root, mode: 'strict' }, options)
  expect(second.status).toBe(0)
  expect(second.stats()).toEqual({ hits: 3, misses: 0, hitsWithUsage: 1 })
  expect((await attempt({ root, mode: 'strict', usage: 'zero' }, options)).stderr).toContain('CACHE_MISS')
})

test.each([
  ['normal', 'dsh: CACHE_MISS: rerun-llm-cache: strict mode missed on'],
  ['always', 'rerun-llm-cache: strict mode missed on'],
])('a strict miss ends the attempt under the %s retry policy', async (mode, message) => {
  const rows = [NO_TITLE, { id: 'llm-deepseek', config: { retryPolicy: { mode } } }]
  const result = await attempt({ root: tempDir(), mode: 'strict' }, { rows })
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining(message) })
  expect(result.stats()).toEqual({ hits: 0, misses: 1 })
})

test.each([
  [{ root: '/srv/cache', mode: 'strcit' }, '(at mode)'],
  [{ root: 'cache' }, 'Give an absolute path'],
])('the config %j stops DSH before any call', async (config, message) => {
  const provider = await startProvider(model)
  expect(await attempt(config, { provider })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(message),
  })
  expect(provider.requests).toEqual([])
})
