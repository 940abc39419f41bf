// A damaged run log or report is read as far as it goes, or refused by name.
import { join } from 'node:path'
import fc from 'fast-check'
import { beforeAll, expect, test } from 'vitest'
import { logsFolder } from '../../src/report/log/log-files.ts'
import { readRun } from '../../src/report/log/runs.ts'
import { filesUnder, tempDir } from '../support/index.ts'
import { command, damages, recordAndMiss, whileDamaged } from './commands.ts'
import { anywhere, cases, TIMEOUT } from './support.ts'

let cache: string
let report: string
let id: string

beforeAll(async () => {
  cache = join(tempDir(), 'cache')
  report = (await recordAndMiss(cache)).report
  id = readRun(report).id
})

async function readByEveryCommand(run: string) {
  await command('runs')
  await command('runs', run)
  await command('why', run, '--cache', cache)
  await command('diff', run, run === id ? report : id)
  await command('prune', '--unused', run, '--dry-run', '--cache', cache)
}

test('a damaged run log crashes no command', TIMEOUT, async () => {
  expect(await command('why', id)).toContain('1 of 2 calls missed')
  const files = filesUnder(join(logsFolder(), id))
  const property = fc.asyncProperty(anywhere, damages, (pick, damage) =>
    whileDamaged(files[pick % files.length]!, damage, () => readByEveryCommand(id)),
  )
  await fc.assert(property, cases(100))
})

test('nor does a damaged report', TIMEOUT, async () => {
  expect(await command('why', report)).toContain('1 of 2 calls missed')
  const property = fc.asyncProperty(damages, (damage) =>
    whileDamaged(report, damage, () => readByEveryCommand(report)),
  )
  await fc.assert(property, cases(100))
})
