import { existsSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { CLI, contentsOf, filesUnder, SEND_CALLS, start } from '../support/index.ts'
import { ask, chat, editFile, project } from './project.ts'

const daysAgo = (days: number) => new Date(Date.now() - days * 864e5)
const backdate = (path: string, days: number) => editFile(path, (entry) => (entry.recordedAt = daysAgo(days)))

function plant(path: string, text: string) {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, text)
  utimesSync(path, daysAgo(9), daysAgo(9))
  return path
}

test('a preview changes nothing, and a prune leaves all that is not ours or cannot be read', async () => {
  const { cli, run, cache, pathOf } = await project()
  const calls = [ask('kept'), ask('dead'), chat('a', 'damaged'), chat('b', 'newer')]
  const [, dead, damaged, newer] = (await run(calls)).keys
  writeFileSync(pathOf(damaged!), `<<<<<<< HEAD\n${readFileSync(pathOf(damaged!), 'utf8')}`)
  editFile(pathOf(newer!), (entry) => (entry.format = 2))
  for (const name of ['README.md', 'answers/3f/notes.json', 'shared/3f/notes.json', 'tmp/notes.txt'])
    plant(join(cache, name), 'mine')
  plant(pathOf('e'.repeat(64), 'shared'), '{"format":2}')
  plant(
    join(cache, 'namespaces/other/answers', dead!.slice(0, 2), `${dead}.json`),
    readFileSync(pathOf(dead!), 'utf8'),
  )
  const stale = plant(join(cache, `tmp/${crypto.randomUUID()}.part`), 'half')
  writeFileSync(join(cache, `tmp/${crypto.randomUUID()}.part`), 'being written')
  const before = contentsOf(cache)
  const { id } = await run(calls.slice(0, 1))

  const { stdout } = await cli('prune', '--unused', id)
  expect(stdout).toMatch(
    /dead\n.*Would remove 1 of 4 entries and 1 stale temporary file: .* \(\d+%\).*add --yes/s,
  )
  expect(contentsOf(cache)).toEqual(before)

  await cli('prune', '--unused', id, '--yes')
  expect(contentsOf(cache)).toEqual({ ...before, [pathOf(dead!)]: undefined, [stale]: undefined })
})

test.runIf(process.platform === 'linux').each([
  ['y', 0],
  ['', 1],
])('on a terminal, the answer "%s" leaves %i entries', async (answer, left) => {
  const { run, ids, options } = await project()
  await run([ask('one')])
  const command = `'${process.execPath}' '${CLI}' prune --max-size 0`
  const { stdout } = await start('script', ['-qec', command, '/dev/null'], {
    ...options,
    input: `${answer}\n`,
  }).finished
  expect(stdout).toContain('[y/N]')
  expect(await ids()).toHaveLength(left)
})

test('entries recorded since the run began, and those of any named run, are not unused', async () => {
  const { json, run } = await project()
  const { keys } = await run([ask('one'), ask('two'), ask('dead')])
  const first = await run([ask('one')])
  await run([ask('later')])
  const second = await run([ask('two')])
  expect((await json('prune', '--unused', second.report, first.id)).ids).toEqual([keys[2]])
})

test('an entry whose new recording failed is still in use', async () => {
  const { json, run } = await project({ script: [{}, {}, { status: 500, body: '{}' }] })
  const { keys } = await run([ask('one'), ask('dead')])
  const { id } = await run([ask('one')], '--mode', 'record')
  expect((await json('prune', '--unused', id)).ids).toEqual([keys[1]])
})

test('a run that cannot tell what is unused is refused', async () => {
  const { cli, json, run, ids, options } = await project()
  await run([ask('one'), ask('two')])
  const latest = async () => (await json('runs', '--limit', '1'))[0].id
  const inRun = (script: string) =>
    start(
      process.execPath,
      [CLI, 'run', '--', 'sh', '-c', `'${process.execPath}' '${SEND_CALLS}'; ${script}`],
      {
        ...options,
        input: JSON.stringify([ask('one')]),
      },
    )
  const expectRefusal = async (reference: string, cause: string) => {
    const { status, stderr } = await cli('prune', '--unused', reference, '--yes')
    expect([status, stderr]).toEqual([2, expect.stringContaining(cause)])
  }

  await inRun('exit 7').finished
  await expectRefusal(await latest(), 'exit status 7')
  const hanging = inRun('echo waiting; sleep 60')
  await hanging.printed(/waiting/)
  await expectRefusal(await latest(), 'still running')
  await hanging.kill()
  await expectRefusal(await latest(), 'before its log was written')
  await expectRefusal((await run([ask('one'), ask('new')], '--mode', 'strict')).id, 'strict mode refused')
  await expectRefusal((await run([ask('one')], '--mode', 'off')).id, 'none of its calls')
  await expectRefusal((await run([ask('one')], '--namespace', 'other')).id, 'another cache')
  await expectRefusal((await run([ask('else')], '--cache', 'elsewhere')).report, 'another cache')
  await expectRefusal('', 'empty')
  expect(await ids()).toHaveLength(2)
})

test('a report from another checkout of the cache can prune this one', async () => {
  const { cli, json, run } = await project()
  const { keys } = await run([ask('one'), ask('dead')])
  await cli('copy', '.reprise', 'ci/.reprise')
  const { report } = await run([ask('one')], '--cache', 'ci/.reprise', '--mode', 'strict')
  expect((await json('prune', '--unused', report)).ids).toEqual([keys[1]])
})

test('age and size take the oldest first, and never a draw before one that stays', async () => {
  const { json, run, pathOf } = await project()
  const [colour, , old, middle] = (await run([ask('colour'), ask('colour'), chat('a', 'old'), ask('middle')]))
    .keys
  backdate(pathOf(colour!), 90)
  backdate(pathOf(old!), 60)
  backdate(pathOf(middle!), 20)
  const { bytes } = await json('stats')
  const wouldGo = async (...rules: string[]) => (await json('prune', ...rules)).ids

  expect(await wouldGo('--older-than', '30d')).toEqual([old])
  expect(await wouldGo('--max-size', `${bytes.total}B`)).toEqual([])
  expect(await wouldGo('--max-size', '0')).toEqual([old, middle, `${colour}-1`, colour])
  expect(await wouldGo('--max-size', '0', '--older-than', '1d')).toEqual([old, middle])
  // The first entry's shared file counts towards what its removal frees.
  const target = bytes.total - readFileSync(pathOf(old!)).length - bytes.shared
  expect(await wouldGo('--max-size', `${target - 1}B`)).toEqual([old, middle])
  expect((await json('prune', '--max-size', `${target}B`, '--yes')).ids).toEqual([old])
  expect((await json('stats')).bytes.total).toBe(target)
})

test('with no rule, only the shared files of removed entries go', async () => {
  const { cli, run, cache, expectToReplay } = await project()
  const { keys } = await run([chat('a', 'b'), chat('a', 'private words', 'c')])
  expect((await cli('rm', keys[1]!)).stdout).toContain('reprise prune')
  expect((await cli('prune', '--yes')).stdout).toContain('0 of 1 entry and 1 shared file')
  expect(Object.values(contentsOf(cache)).join()).not.toContain('private words')
  await expectToReplay([chat('a', 'b')])
})

test('no credential is in any file or output after recording, refreshing, a miss and a prune', async () => {
  const marker = (place: string) => `marker-${place}-0123456789abcdef`
  const body = '{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}'
  const { cli, run, cwd, provider } = await project({
    script: () => ({ headers: { 'set-cookie': marker('set') }, body }),
  })
  const signed = (text: string) => ({
    ...chat('a', text),
    path: `${ask('').path}?key=${marker('query')}`,
    headers: {
      authorization: `Bearer ${marker('bearer')}`,
      'x-api-key': marker('key'),
      cookie: marker('cookie'),
    },
  })
  await run([signed('kept'), signed('dead')])
  const { id, keys } = await run([signed('kept')], '--mode', 'record')
  await run([signed('missed')], '--mode', 'strict')
  const outputs = [
    await cli('prune', '--unused', id, '--yes'),
    await cli('copy', '.reprise', 'export.json'),
    await cli('show', keys[0]!, '--full'),
    await cli('ls', '--json'),
  ]

  expect(provider.requests[0]!.headers.authorization).toContain(marker('bearer'))
  expect(outputs[0]!.stdout).toContain('Removed 1 of 2')
  expect(JSON.stringify([outputs, contentsOf(cwd)])).not.toContain('marker-')
})

test('pruning a cache that does not exist creates nothing', async () => {
  const { cli, cache, cwd } = await project()
  expect((await cli('prune', '--max-size', '0', '--yes')).stdout).toContain('nothing to prune')
  expect([existsSync(cache), filesUnder(cwd)]).toEqual([false, []])
})

test.each(['--older-than', '--max-size'])('%s refuses a number with no unit', async (flag) => {
  const { cli, run, ids } = await project()
  const { keys } = await run([ask('Name a river')])
  expect(await cli('prune', flag, '0.001', '--yes')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('needs a unit'),
  })
  expect(await ids()).toEqual(keys)
})
