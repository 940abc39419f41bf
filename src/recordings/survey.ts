// What a prune knows of a cache: each file's size and time, and which shared files it needs. No content is kept.
import { type CacheFiles, visitAll } from './files.ts'

export interface SurveyedEntry {
  id: string
  size: number
  /** Milliseconds since the epoch. NaN if the entry is not one that a prune may remove. */
  recordedAt: number
  needs: readonly SurveyedShared[]
}

export interface SurveyedShared {
  digest: string
  /** 0 if the file is missing. */
  size: number
  needs: readonly SurveyedShared[]
  /** How many entries and shared files that stay name it. */
  users: number
}

export interface Survey {
  entries: SurveyedEntry[]
  shared: Map<string, SurveyedShared>
  /** The digests of shared files that an interrupted prune had set aside. */
  setAside: Set<string>
  startedAt: number
  bytes: number
}

/** After the digest of a shared file that a prune has taken out of use but not yet removed. */
export const SET_ASIDE = '-1'

const NOTHING: readonly SurveyedShared[] = []

export async function survey(files: CacheFiles, onProgress?: (done: number) => void): Promise<Survey> {
  const found: Survey = {
    entries: [],
    shared: new Map(),
    setAside: new Set(),
    startedAt: Date.now(),
    bytes: 0,
  }
  const sharedFile = (digest: string): SurveyedShared => {
    const file = found.shared.get(digest) ?? { digest, size: 0, needs: NOTHING, users: 0 }
    found.shared.set(digest, file)
    return file
  }
  const link = (digests: string[]): readonly SurveyedShared[] =>
    digests.length > 0 ? digests.map(sharedFile) : NOTHING
  let done = 0

  // A listing may give a name twice while the store changes.
  const listed = new Set<string>()
  await visitAll(files.recordings.list(), async ({ id, size }) => {
    const file = listed.size < listed.add(id).size ? await files.entry(id) : undefined
    if (!file) return
    const recordedAt = file.kind === 'ours' ? Date.parse(file.entry.recordedAt) : NaN
    found.entries.push({ id, size, recordedAt, needs: link(file.needs) })
    found.bytes += size
    onProgress?.(++done)
  })
  listed.clear()

  const unknown: SurveyedShared[] = []
  await visitAll(files.source.list('shared'), async ({ name, size }) => {
    const id = name.slice('shared/'.length)
    const digest = id.replace(/-.*/, '')
    const part = id === digest || id === digest + SET_ASIDE ? await files.shared(id) : undefined
    if (!part) return
    onProgress?.(++done)
    const file = sharedFile(digest)
    file.needs = link(part.needs)
    if (id !== digest) return void found.setAside.add(digest)
    found.bytes += size - file.size
    file.size = size
    if (!part.content) unknown.push(file)
  })

  retain(unknown)
  for (const entry of found.entries) retain(entry.needs)
  return found
}

export function retain(needs: readonly SurveyedShared[]): void {
  const pending = [...needs]
  for (let file = pending.pop(); file; file = pending.pop()) {
    if (file.users++ === 0) for (const each of file.needs) pending.push(each)
  }
}

/** Gives the bytes of the shared files that nothing needs any more. */
export function release(needs: readonly SurveyedShared[]): number {
  let freed = 0
  const pending = [...needs]
  for (let file = pending.pop(); file; file = pending.pop()) {
    if (--file.users > 0) continue
    freed += file.size
    pending.push(...file.needs)
  }
  return freed
}
