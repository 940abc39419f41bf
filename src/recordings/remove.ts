import { RepriseError } from '../errors.ts'
import type { CacheFiles } from './files.ts'

/** Removes all of them, or none if one has a newer format. Says whether they left shared files behind. */
export async function removeEntries(
  files: CacheFiles,
  ids: string[],
  onProgress?: (done: number, total: number) => void,
): Promise<{ leftShared: boolean }> {
  let leftShared = false
  await files.visit(ids, async (id) => {
    const file = await files.entry(id)
    if (file?.kind === 'newer-format') throw new RepriseError('reprise_newer_format', file.problem)
    if (files.store && file?.needs.length) leftShared = true
  })
  let done = 0
  await files.visit(ids, async (id) => {
    await files.recordings.remove(id)
    onProgress?.(++done, ids.length)
  })
  return { leftShared }
}
