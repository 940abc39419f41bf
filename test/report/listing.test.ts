import { rmSync } from 'node:fs'
import { expect, test } from 'vitest'
import { openRecordings } from '../../src/recordings/open.ts'
import { type ListOptions, listEntries } from '../../src/report/entries/listing.ts'
import { ask, editFile } from '../commands/project.ts'
import { world } from './support.ts'

test('a listing follows files that are edited in place, replaced or removed', async () => {
  const { run, cache, env } = await world()
  const { keys } = await run(Array.from({ length: 30 }, (_, i) => ask(`Question ${i}`)))
  const pathOf = (key: string) => `${cache}/answers/${key.slice(0, 2)}/${key}.json`
  const recordings = await openRecordings(cache)
  const list = (options: ListOptions = {}) => listEntries(recordings, { env, limit: 3, ...options })
  const { entries } = await list()
  expect((await list()).entries).toEqual(entries)

  editFile(pathOf(entries[1]!.id), (entry) => (entry.model = 'shown'))
  expect((await list()).entries[1]!.model).toBe('shown')
  editFile(pathOf(keys[0]!), (entry) => (entry.model = 'hidden'))
  expect((await list({ model: 'hidden' })).entries).toMatchObject([{ id: keys[0] }])
  const { recordedAt } = entries[0]!
  editFile(pathOf(keys[3]!), (entry) => (entry.recordedAt = recordedAt))
  expect((await list()).entries.map(({ id }) => id)).toContain(keys[3])

  await run([ask('Question 1')], { mode: 'record' })
  rmSync(pathOf(keys[2]!))
  expect(await list({ limit: 1 })).toMatchObject({ total: 29, entries: [{ id: keys[1] }] })
})
