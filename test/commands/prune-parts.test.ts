import { readdirSync } from 'node:fs'
import { expect, test } from 'vitest'
import { sha256 } from '../../src/key/digest.ts'
import { BriefClaims } from '../../src/recordings/brief-claims.ts'
import { entryId } from '../../src/recordings/entry.ts'
import { FileTable } from '../../src/recordings/file-table.ts'
import { CacheFiles } from '../../src/recordings/files.ts'
import { openRecordings } from '../../src/recordings/open.ts'
import { tempDir } from '../support/index.ts'

test('a table keeps its files apart as it grows, also those of one key or of alike keys', () => {
  const ids = Array.from({ length: 6000 }, (_, i) =>
    i < 50 ? `${i}`.padStart(64, '0') : entryId(sha256(`${i >> 1}`), i % 2),
  )
  const table = new FileTable()
  for (const [i, id] of ids.entries()) {
    const file = table.findOrAdd(id)
    file.size = i
    file.needs = [table.findOrAdd(ids[i >> 1]!)]
  }
  expect([...table].map(({ id }) => id)).toEqual(ids)
  expect(ids.map((id) => table.find(id)!.size)).toEqual([...ids.keys()])
  expect(table.find(ids[5999]!)!.needs.map(({ id }) => id)).toEqual([ids[2999]])
  expect(table.find(sha256('absent'))).toBeUndefined()
})

test("a prune's claims and a recorder's exclude each other, and leave nothing behind", async () => {
  const cache = tempDir()
  const recorder = await openRecordings(cache)
  const claims = new BriefClaims(await CacheFiles.of(await openRecordings(cache)))
  const [theirs, ours] = [sha256('a'), sha256('b')]

  const recording = await recorder.claim(theirs)
  expect(await claims.claim(theirs)).toBeUndefined()
  const removing = await claims.claim(ours)
  expect(await recorder.claim(ours)).toBeUndefined()

  await Promise.all([recording!.release(), removing!.release()])
  claims.close()
  expect(readdirSync(`${cache}/tmp`).filter((name) => !name.startsWith('.'))).toEqual([])
})
