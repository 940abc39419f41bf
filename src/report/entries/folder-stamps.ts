// A directory store's entries, without asking the system about each: the stamp of a folder changes whenever
// an entry in it is added, replaced or removed. Only an edit in place leaves it as it was.
import { statSync } from 'node:fs'
import { dirname } from 'node:path'
import type { ListedEntry, Recordings } from '../../recordings/recordings.ts'
import { StoreRecordings } from '../../recordings/store-recordings.ts'
import { DirectoryStore } from '../../stores/directory.ts'

/** By the two digits that name a folder. */
export type FolderStamps = Record<string, string>

/** File times are coarse, so a folder that has just changed could change again and keep its stamp. */
const SETTLED_MS = 2000

export function directoryOf(recordings: Recordings): DirectoryStore | undefined {
  return recordings instanceof StoreRecordings && recordings.store instanceof DirectoryStore
    ? recordings.store
    : undefined
}

export function folderStampsOf(store: DirectoryStore): FolderStamps {
  const stamps: FolderStamps = {}
  const settled = Date.now() - SETTLED_MS
  for (let i = 0; i < 256; i++) {
    const name = i.toString(16).padStart(2, '0')
    const stats = statSync(dirname(store.pathOf(`answers/${name.repeat(32)}`)), { throwIfNoEntry: false })
    if (stats && stats.ctimeMs < settled) stamps[name] = `${stats.ctimeMs}:${stats.mtimeMs}`
  }
  return stamps
}

/** Undefined if it is gone. */
export function listedIn(store: DirectoryStore, id: string): ListedEntry | undefined {
  const stats = statSync(store.pathOf(`answers/${id}`), { throwIfNoEntry: false })
  return stats?.isFile() ? { id, size: stats.size, modified: stats.mtimeMs } : undefined
}
