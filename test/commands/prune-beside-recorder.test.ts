// The prune runs in this process, so that a test can act at an exact step of it. The recorder is a real server.
import { watch, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { expect, test } from 'vitest'
import { CacheFiles } from '../../src/recordings/files.ts'
import { prune } from '../../src/recordings/prune.ts'
import { planPrune } from '../../src/recordings/prune-plan.ts'
import { StoreRecordings } from '../../src/recordings/store-recordings.ts'
import { survey } from '../../src/recordings/survey.ts'
import { verify } from '../../src/recordings/verify.ts'
import { DirectoryStore } from '../../src/stores/directory.ts'
import type { Store } from '../../src/stores/store.ts'
import { filesUnder, gate, serve, startReprise } from '../support/index.ts'
import { ask, chat, project } from './project.ts'

/** A store that is not a directory to the prune, and calls `before` ahead of each change. */
function filesWith(cache: string, before: (action: string, name: string) => unknown = () => {}) {
  const real = new DirectoryStore(cache)
  const store: Store = {
    location: cache,
    get: (name) => real.get(name),
    has: (name) => real.has(name),
    put: (name, bytes) => real.put(name, bytes),
    claim: (name) => real.claim(name),
    list: (shelf) => real.list(shelf),
    close: () => real.close(),
    add: async (name, bytes) => (await before('add', name), real.add(name, bytes)),
    delete: async (name) => (await before('delete', name), real.delete(name)),
  }
  return CacheFiles.of(new StoreRecordings(store))
}

const planAll = async (files: CacheFiles) => planPrune(await survey(files), { maxSize: 0 })

test('what is recorded while the prune waits for a yes stays, with all that it needs', async () => {
  const { run, cache, ids, expectToReplay } = await project()
  await run([chat('a', 'b', 'c'), ask('refreshed'), ask('drawn')])
  const files = await filesWith(cache)
  const plan = await planAll(files)
  await run([ask('refreshed')], '--mode', 'record')
  const later = [chat('a', 'b', 'c', 'd'), ask('drawn'), ask('drawn')]
  await run(later)

  expect(await prune(files, plan)).toMatchObject({ entries: { length: 1 }, sharedFiles: 0 })
  expect(await ids()).toHaveLength(4)
  await expectToReplay([...later, ask('refreshed')])
})

test('a damaged entry that is recorded again meanwhile keeps its shared files', async () => {
  const { run, cache, pathOf, expectToReplay } = await project()
  writeFileSync(pathOf((await run([chat('a', 'b')])).keys[0]!), '')
  const files = await filesWith(cache)
  const plan = await planAll(files)
  expect(plan).toMatchObject({ entries: [], sharedFiles: 1 })
  await run([chat('a', 'b')])

  await prune(files, plan)
  await expectToReplay([chat('a', 'b')])
})

test('a draw stays while the next is being recorded', async () => {
  const answer = gate()
  const { run, cache, provider, expectToReplay } = await project({
    script: (_, index) => (index === 1 ? answer.passed.then(() => ({})) : {}),
  })
  await run([ask('colour')])
  const recording = run([ask('colour'), ask('colour')])
  await provider.received(2)

  const files = await filesWith(cache)
  expect((await prune(files, await planAll(files))).entries).toEqual([])
  answer.release()
  await recording
  await expectToReplay([ask('colour'), ask('colour')])
})

test.each([
  ['goes on', false],
  ['dies, and the next one runs', true],
])('a shared file that a recorder saw just before it went is put back if the prune %s', async (_, dies) => {
  const { cli, run, cache, options, expectToReplay } = await project()
  await run([chat('a', 'b', 'c')])
  const recorder = await serve(options)
  let recorded: Promise<unknown> | undefined
  const files = await filesWith(cache, async (action, name) => {
    if (action === 'delete' && name.startsWith('shared/'))
      await (recorded ??= recorder.send(chat('a', 'b', 'c', 'd')))
    if (dies && action === 'add' && !name.endsWith('-1')) throw new Error('killed')
  })

  const pruning = prune(files, await planAll(files))
  if (dies) {
    await expect(pruning).rejects.toThrow('killed')
    expect((await verify(files)).findings).toMatchObject([{ kind: 'missing-shared' }])
    await cli('prune', '--yes')
  } else {
    await pruning
  }
  await expectToReplay([chat('a', 'b', 'c', 'd')])
  expect(filesUnder(`${cache}/shared`)).toHaveLength(3)
})

test('a turn that arrives meanwhile keeps those before it, since a recorder goes on from it', async () => {
  const { cli, run, cache, options, expectToReplay } = await project()
  await run([chat('a', 'b', 'c')])
  const files = await filesWith(cache)
  const plan = await planAll(files)
  const recorder = await serve(options)
  await cli('rm', (await recorder.send(chat('a', 'b', 'c', 'd'))).key!)

  expect(await prune(files, plan)).toMatchObject({ entries: { length: 1 }, sharedFiles: 0 })
  await recorder.send(chat('a', 'b', 'c', 'd', 'e'))
  await expectToReplay([chat('a', 'b', 'c', 'd', 'e')])
})

test('a prune that stops at any of its removals leaves every entry whole', async () => {
  const { run, cache, ids } = await project()
  await run([chat('a', 'b'), chat('a', 'b'), chat('a', 'b'), chat('a', 'b', 'c')])
  for (let left = await ids(); left.length > 0; left = await ids()) {
    let removals = 0
    const files = await filesWith(cache, (action) => {
      if (action === 'delete' && ++removals > 1) throw new Error('killed')
    })
    expect((await verify(files)).findings).toEqual([])
    for (const id of left) expect(left).toContain(id.replace(/-1$/, '').replace(/-2$/, '-1'))
    await expect(prune(files, await planAll(files))).rejects.toThrow('killed')
  }
})

test('after kill -9, the next prune finishes the work', async () => {
  const { cli, run, cache, options, expectToReplay } = await project()
  await run([chat('dead', 'end')])
  const [dead] = filesUnder(`${cache}/shared`)
  const { id } = await run([chat('a', 'b')])

  const moved = gate()
  const watcher = watch(dirname(dead!), moved.release)
  const pruning = startReprise(['prune', '--unused', id, '--yes'], options)
  await moved.passed
  watcher.close()
  await pruning.kill()

  await expectToReplay([chat('a', 'b')])
  await cli('prune', '--yes')
  expect(filesUnder(`${cache}/shared`)).toHaveLength(1)
})
