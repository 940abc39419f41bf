// Checks every entry, and every shared file that one needs. Only the findings are kept in memory.
import { isDigest } from '../key/digest.ts'
import { keyOf } from '../key/request.ts'
import { checksumOf, contentOf } from './entry.ts'
import { type CacheFiles, type EntryFile, isIntact } from './files.ts'
import { loadRequest } from './stored-request.ts'

export type EntryFinding = 'damaged' | 'newer-format' | 'wrong-key' | 'edited'
export type SharedFinding = 'missing-shared' | 'corrupt-shared' | 'newer-format'

export interface Finding {
  kind: EntryFinding | SharedFinding
  /** An entry's id, or a shared file's digest. */
  id: string
  place: string
  detail?: string | undefined
  /** For a shared file: how many entries need it, and one of them. */
  neededBy?: { entries: number; example: string }
}

export interface Verification {
  entries: number
  /** Written by MAS, so with no request or checksum to check. */
  foreign: number
  findings: Finding[]
}

export async function verify(files: CacheFiles, onProgress?: (done: number) => void): Promise<Verification> {
  const result: Verification = { entries: 0, foreign: 0, findings: [] }
  const shared = new Map<string, Required<Pick<Finding, 'kind' | 'neededBy'>>>()
  const brokenAmong = files.finder((digest, part) => {
    if (part && isIntact(digest, part)) return undefined
    const kind = !part ? 'missing-shared' : part.isNewer ? 'newer-format' : 'corrupt-shared'
    if (!shared.has(digest)) shared.set(digest, { kind, neededBy: { entries: 0, example: '' } })
    return digest
  })
  await files.visitEntries(async (id, file) => {
    result.entries++
    onProgress?.(result.entries)
    if (file.kind === 'foreign') result.foreign++
    for (const finding of await check(file))
      result.findings.push({ ...finding, id, place: files.placeOf(id) })
    for (const digest of file.kind === 'ours' ? new Set(await brokenAmong(file.needs)) : []) {
      const { neededBy } = shared.get(digest) as Required<Finding>
      neededBy.entries++
      neededBy.example ||= id
    }
  })
  for (const [id, finding] of shared)
    result.findings.push({ ...finding, id, place: files.placeOf(id, 'shared') })
  result.findings.sort((a, b) => (a.id < b.id ? -1 : 1))
  return result
}

async function check(file: EntryFile): Promise<Pick<Finding, 'kind' | 'detail'>[]> {
  if (file.kind === 'foreign') return []
  if (file.kind !== 'ours')
    return [{ kind: file.kind, detail: / is damaged: (.*?)\. Restore /.exec(file.problem)?.[1] }]
  const { entry, bytes } = file
  // The entry names its shared parts by digest, which is all that the key takes from them.
  const request = await loadRequest(bytes, async () => undefined)
  if (!request) return [{ kind: 'damaged', detail: 'its request cannot be read' }]
  const { earlierTurns } = file.request
  const chain = request.messages.at(-1)?.digest ?? (isDigest(earlierTurns) ? earlierTurns : '')
  return [
    ...(keyOf(request, request.fields, chain) === entry.key ? [] : [{ kind: 'wrong-key' } as const]),
    ...(checksumOf(contentOf(entry.answer)) === entry.checksum ? [] : [{ kind: 'edited' } as const]),
  ]
}
