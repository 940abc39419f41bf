// Reads a cache for a prune: each file's size and time, and which shared files it needs. No content is kept.
import { isName } from '../stores/store.ts'
import { FileTable, type SurveyedFile } from './file-table.ts'
import { bytesOf, type CacheFiles } from './files.ts'

export interface Survey {
  entries: FileTable
  shared: FileTable
  startedAt: number
  bytes: number
}

/** After the digest of a shared file that a prune has taken out of use but not yet removed. */
export const SET_ASIDE = '-1'

export async function survey(files: CacheFiles, onProgress?: (done: number) => void): Promise<Survey> {
  const shared = new FileTable()
  const entries = new FileTable(shared)
  const found: Survey = { entries, shared, startedAt: Date.now(), bytes: 0 }
  const link = (digests: string[]): SurveyedFile[] => digests.map((digest) => shared.findOrAdd(digest))
  let done = 0

  await files.visitEntries((id, file) => {
    // In a MAS file, an id can be any text. A listing may give one twice while the store changes.
    if (!isName(`answers/${id}`) || entries.find(id)) return
    const entry = entries.findOrAdd(id)
    entry.size = bytesOf(file)
    entry.recordedAt = file.kind === 'ours' ? Date.parse(file.entry.recordedAt) : NaN
    entry.needs = link(file.needs)
    found.bytes += entry.size
    onProgress?.(++done)
  })

  const unknown: SurveyedFile[] = []
  await files.visit(files.ids('shared'), async (id) => {
    const digest = id.replace(/-.*/, '')
    const isOurs = isName(`shared/${id}`) && (id === digest || id === digest + SET_ASIDE)
    const part = isOurs ? await files.shared(id) : undefined
    if (!part) return
    onProgress?.(++done)
    const file = shared.findOrAdd(digest)
    file.needs = link(part.needs)
    if (id !== digest) {
      file.isSetAside = true
      return
    }
    found.bytes += part.bytes.length - file.size
    file.size = part.bytes.length
    if (!part.content) unknown.push(file)
  })

  retain(unknown)
  for (const entry of entries) retain(entry.needs)
  return found
}

export function isUnneeded({ users, size }: SurveyedFile): boolean {
  return users === 0 && size > 0
}

/** The shared files that nothing needs. */
export function unneededIn({ shared }: Survey): { sharedFiles: number; bytes: number } {
  const sum = { sharedFiles: 0, bytes: 0 }
  for (const { size } of shared.where(isUnneeded)) {
    sum.sharedFiles++
    sum.bytes += size
  }
  return sum
}

export function retain(needs: Iterable<SurveyedFile>): void {
  const pending = [...needs]
  for (let file = pending.pop(); file; file = pending.pop()) {
    if (file.users++ === 0) for (const each of file.needs) pending.push(each)
  }
}

/** Gives the bytes of the shared files that nothing needs any more. */
export function release(needs: SurveyedFile[]): number {
  let freed = 0
  const pending = [...needs]
  for (let file = pending.pop(); file; file = pending.pop()) {
    if (--file.users > 0) continue
    freed += file.size
    for (const each of file.needs) pending.push(each)
  }
  return freed
}
