// These tests install the last commit, so they need git and the package registry.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import {
  entryFiles,
  openaiChat,
  type ProcessOptions,
  ROOT,
  SEND_CALLS,
  send,
  start,
  startProvider,
  tempDir,
} from '../support/index.ts'

async function succeed(command: string, args: string[], options?: ProcessOptions) {
  const { status, stdout, stderr } = await start(command, args, options).finished
  expect(status, `${command} ${args.join(' ')}\n${stdout}${stderr}`).toBe(0)
  return stdout
}

async function freshClone() {
  const clone = tempDir()
  await succeed('git', ['clone', '--quiet', ROOT, clone])
  return clone
}

const npm = (args: string[], cwd?: string) => succeed('npm', [...args, '--no-audit', '--no-fund'], { cwd })

/** Records with an installed command, stops the provider, and replays from another directory. */
async function recordAndReplay(command: string) {
  const provider = await startProvider([{ text: 'Danube' }])
  const cache = tempDir()
  const input = JSON.stringify([openaiChat.request('Name a river', { stream: true })])
  const run = async (mode: string) => {
    const args = ['run', '--cache', cache, '--mode', mode, '--', process.execPath, SEND_CALLS]
    const { outcome, text } = JSON.parse(await succeed(command, args, { provider, input }))
    return `${outcome}: ${openaiChat.textOf(text)}`
  }
  const recorded = await run('read-write')
  await provider.stop()
  return [recorded, await run('strict')]
}

const WORKING = ['miss: Danube', 'hit: Danube']

const TYPED_PROGRAM = `
import 'llm-reprise/register'
import { createReprise } from 'llm-reprise'
import { useReprise } from 'llm-reprise/testing'
const cache = createReprise({ mode: 'off' })
// @ts-expect-error
const wrongMode = () => createReprise({ mode: 'replay' })
void cache.run(() => typeof useReprise).then(({ value }) => console.log(value satisfies string))`

test('the packed tarball installs a working command, and a typed library for both kinds of module', async () => {
  const project = tempDir({ 'package.json': '{}', 'a.mts': TYPED_PROGRAM, 'b.cts': TYPED_PROGRAM })
  await npm(['pack', '--pack-destination', project], await freshClone())
  const tarball = `./${readdirSync(project).find((name) => name.endsWith('.tgz'))}`
  await npm(['install', tarball], project)
  expect(await recordAndReplay(join(project, 'node_modules/.bin/reprise'))).toEqual(WORKING)

  const inProject = (command: string, ...args: string[]) => succeed(command, args, { cwd: project })
  await inProject(join(ROOT, 'node_modules/.bin/publint'), 'run', tarball, '--strict')
  const types = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules/@types')]
  await inProject(
    join(ROOT, 'node_modules/.bin/tsc'),
    '--strict',
    '--module',
    'node16',
    ...types,
    'a.mts',
    'b.cts',
  )
  for (const file of ['a.mjs', 'b.cjs']) expect(await inProject(process.execPath, file)).toBe('function\n')
})

test('a git URL installs a working command in a project', async () => {
  const project = tempDir({ 'package.json': '{}' })
  await npm(['install', `git+${pathToFileURL(await freshClone()).href}`], project)

  expect(await recordAndReplay(join(project, 'node_modules/.bin/reprise'))).toEqual(WORKING)
})

test('a git URL installs a working command globally', async () => {
  const prefix = tempDir()
  await npm([
    'install',
    '--global',
    '--install-links',
    '--prefix',
    prefix,
    `git+${pathToFileURL(await freshClone()).href}`,
  ])

  expect(await recordAndReplay(join(prefix, 'bin/reprise'))).toEqual(WORKING)
})

test('in a fresh clone, `npm start` installs, builds and serves on .reprise, and `npm run demo` passes', async () => {
  const cwd = await freshClone()
  const server = start('npm', ['start', '--', '--port', '0'], { cwd, provider: await startProvider() })
  const url = (await server.printed(/listening on (http:\/\/[\d.]+:\d+)\s/))[1]!

  const call = openaiChat.request('Name a river')
  expect([(await send(url, call)).outcome, (await send(url, call)).outcome]).toEqual(['miss', 'hit'])
  expect(entryFiles(join(cwd, '.reprise'))).toHaveLength(1)

  await succeed('npm', ['run', 'demo'], { cwd, env: { TMPDIR: tempDir() } })
  expect(await succeed('git', ['status', '--porcelain'], { cwd })).toBe('')
})
