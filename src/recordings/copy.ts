// Copies entries from one cache to another. Every step can be repeated, so a copy that was cut off is run again.
import { sha256 } from '../key/digest.ts'
import { keyOf } from '../key/request.ts'
import type { Store } from '../stores/store.ts'
import { checksumOf, contentOf, DamagedEntry, type Entry } from './entry.ts'
import { type CacheFiles, type EntryFile, isIntact } from './files.ts'
import { directoryOf } from './visit.ts'

export interface CopyOptions {
  /** All of them, unless given. */
  ids?: Iterable<string> | undefined
  /** Whether an entry takes the place of one with another answer. */
  replace: boolean
  onProgress?: ((done: number) => void) | undefined
}

/** `incomplete` is for a MAS file, which can only take or give an entry whose whole request is known. */
export type NotCopied = 'conflict' | 'absent' | 'damaged' | 'newer-format' | 'incomplete'

export interface Copied {
  copied: number
  replaced: number
  /** The target had the same answer already. */
  same: number
  /** Written by MAS, so with no request that would give them a key of ours. */
  foreign: number
  sharedFiles: number
  notCopied: { id: string; why: NotCopied }[]
  /** The digests of shared files that neither cache has whole. Hits do not need them. */
  missingShared: string[]
}

type Ours = Extract<EntryFile, { kind: 'ours' }>
type Result = 'copied' | 'replaced' | 'same' | NotCopied

export async function copy(from: CacheFiles, to: CacheFiles, options: CopyOptions): Promise<Copied> {
  const counts = { copied: 0, replaced: 0, same: 0, foreign: 0, sharedFiles: 0 }
  const result: Copied = { ...counts, notCopied: [], missingShared: [] }
  const needed = new Set<string>()
  let done = 0
  const step = (): void => options.onProgress?.(++done)
  const slower = directoryOf(from.recordings) ? to : from

  await slower.visit(options.ids ?? from.ids('answers'), async (id) => {
    const file = await from.entry(id)
    const outcome =
      file?.kind === 'ours' ? await copyEntry(from, to, id, file, options) : (file?.kind ?? 'absent')
    if (outcome === 'copied' || outcome === 'replaced' || outcome === 'same' || outcome === 'foreign') {
      result[outcome]++
      if (from.store && to.store) for (const digest of file?.needs ?? []) needed.add(digest)
    } else if (options.ids || outcome !== 'absent') {
      result.notCopied.push({ id, why: outcome })
    }
    step()
  })

  // As in recording, the entries go first, so that a prune of the target sees what is needed.
  await slower.visit([...needed], async (start) => {
    for (let digest: string | undefined = start; digest; ) {
      const earlier: string | undefined = await copyShared(from, to, digest, result)
      digest = earlier && !needed.has(earlier) ? earlier : undefined
      if (digest) needed.add(digest)
      step()
    }
  })
  result.notCopied.sort((a, b) => (a.id < b.id ? -1 : 1))
  return result
}

async function copyEntry(
  from: CacheFiles,
  to: CacheFiles,
  id: string,
  file: Ours,
  { replace }: CopyOptions,
): Promise<Result> {
  const there = await to.entry(id)
  const isSame = there?.kind === 'ours' && answerOf(there.entry) === answerOf(file.entry)
  if (there?.kind === 'newer-format') return 'newer-format'
  if (there && !isSame && !replace) return 'conflict'
  const written = isSame ? 'same' : there ? 'replaced' : 'copied'

  if (from.store && to.store) {
    if (there?.kind === 'damaged' && there.bytes)
      await to.store.add(`damaged/${sha256(there.bytes)}`, there.bytes)
    if (written === 'replaced') await to.store.put(`answers/${id}`, file.bytes)
    if (written !== 'copied' || (await to.store.add(`answers/${id}`, file.bytes))) return written
  } else {
    // A store's shared files may be all that a cut-off copy still owes it.
    if (isSame && !(await to.recordings.request(id))?.missing.length) return written
    const request = await from.recordings.request(id).catch(unlessDamaged)
    const chain = request?.messages.at(-1)?.digest ?? ''
    if (!request || request.missing.length > 0 || keyOf(request, request.fields, chain) !== file.entry.key)
      return 'incomplete'
    const entry = isSame ? there.entry : file.entry
    // In a MAS file, a write that replaces would also take the place of MAS's own answer to that prompt.
    if (there && !to.store) await to.recordings.remove(id)
    if (await to.recordings.write(entry, request, { replace: Boolean(there && to.store) })) return written
  }
  // Somebody recorded it in the meantime.
  return (await to.entry(id)) ? copyEntry(from, to, id, file, { replace }) : 'conflict'
}

function answerOf({ answer }: Entry): string {
  return checksumOf(contentOf(answer))
}

function unlessDamaged(error: unknown): undefined {
  if (error instanceof DamagedEntry) return undefined
  throw error
}

/** Also mends a corrupt file in the target. Gives the digest of the turn before it. */
async function copyShared(
  from: CacheFiles,
  to: CacheFiles,
  digest: string,
  result: Copied,
): Promise<string | undefined> {
  const there = await to.shared(digest)
  if (there && isIntact(digest, there)) return there.needs[0]
  if (there?.isNewer) return undefined
  const part = await from.shared(digest)
  if (!part || !isIntact(digest, part)) return void result.missingShared.push(digest)
  await (to.store as Store)[there ? 'put' : 'add'](`shared/${digest}`, part.bytes)
  result.sharedFiles++
  return part.needs[0]
}
