import { writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { claimFile } from '../../src/stores/file-claim.ts'
import { tempDir } from '../support/index.ts'
import { letClaimsExpire } from './support.ts'

// A prune asks only once, and would spare the entry.
test('a claim is free at the first try when its holder and its successor both died', async () => {
  const folder = tempDir()
  for (const name of ['a.claim', 'a.claim.next']) writeFileSync(`${folder}/${name}`, '')
  letClaimsExpire(folder)
  const claim = claimFile(`${folder}/a.claim`)
  expect(await claim?.held()).toBe(true)
  await claim?.release()
})
