// What killed processes leave in a directory store's tmp/.
import { existsSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { DirectoryStore } from '../stores/directory.ts'
import type { Store } from '../stores/store.ts'

const OURS = /^(?:[0-9a-f-]{36}\.part|answers-[0-9a-f]{64}(?:-\d+)?\.claim(?:\.next)?)$/
/** Far longer than a live claim goes untouched, since machines that share a folder disagree about the time. */
const STALE_MS = 3_600_000

export function scratchFolderOf(store: Store | undefined): string | undefined {
  return store instanceof DirectoryStore ? join(store.location, 'tmp') : undefined
}

export function staleScratchFiles(store: Store | undefined): string[] {
  const folder = scratchFolderOf(store)
  if (!folder || !existsSync(folder)) return []
  return readdirSync(folder)
    .filter((name) => OURS.test(name))
    .map((name) => join(folder, name))
    .filter((path) => {
      const stats = statSync(path, { throwIfNoEntry: false })
      return stats?.isFile() && Date.now() - stats.mtimeMs > STALE_MS
    })
}
