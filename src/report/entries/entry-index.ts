// A summary of every entry in a cache, kept in the state directory so that each entry is read only once.
// The store's listing decides what exists; the file is only a memo, and may be deleted at any time.
import { messageOf } from '../../errors.ts'
import type { Environment } from '../../key/values.ts'
import { textOfPart } from '../../protocols/assemble.ts'
import { isUnreadable } from '../../recordings/files.ts'
import type { ListedEntry, Recordings, TurnMemo } from '../../recordings/recordings.ts'
import { directoryOf, visitAll } from '../../recordings/visit.ts'
import { excerpt } from '../text/words.ts'
import { type EntrySummary, IndexedEntry, IndexFile } from './index-file.ts'
import { promptOf } from './prompt.ts'
import { sketchOf } from './sketch.ts'
import { turnMemo } from './turn-memo.ts'

/** A smaller cache that is read as quickly needs no index, and should not push out another's. */
const WORTH_KEEPING = { entries: 20, ms: 50 }
/** An index is held in memory, so a larger cache is indexed in part. */
const MOST_ENTRIES = 500_000
const EXCERPT_LENGTH = 200

export interface EntryIndex {
  /** In no particular order. */
  entries: IndexedEntry[]
  /** Time ran out before every entry was read, and the next call goes on from there; or there are too many. */
  partial: boolean
}

export interface IndexOptions {
  env?: Environment | undefined
  onProgress?: ((done: number, total: number) => void) | undefined
  /** Only the sketches are wanted. An id stands for one request, so its sketch holds whatever became of the file. */
  onlySketches?: boolean | undefined
  /** A time as `performance.now()` gives it. */
  deadline?: number | undefined
}

export async function indexEntries(recordings: Recordings, options: IndexOptions = {}): Promise<EntryIndex> {
  const { env, onProgress, deadline = Infinity } = options
  const file = new IndexFile(recordings.location, env)
  const { rows, isListed } = await rowsOf(recordings, file, options)
  const unread = [...rows.keys()].filter((i) => !(rows[i] instanceof IndexedEntry))
  const memo = turnMemo()
  const startedAt = performance.now()
  let done = 0
  let entries: IndexedEntry[]
  try {
    await visitAll(recordings, unread, async (i) => {
      if (performance.now() >= deadline) return
      const listed = rows[i] as ListedEntry
      const summary = await summarize(recordings, listed.id, memo)
      if (summary) rows[i] = IndexedEntry.of(listed, summary)
      done++
      onProgress?.(done, unread.length)
    })
  } finally {
    entries = rows.filter((row) => row instanceof IndexedEntry)
    const isStale = done > 0 || (isListed && file.hasOthers)
    const isWorthIt =
      entries.length >= WORTH_KEEPING.entries || performance.now() - startedAt > WORTH_KEEPING.ms
    if (isStale && (file.exists || isWorthIt)) file.save(entries)
  }
  return { entries, partial: !isListed || done < unread.length }
}

/** For each entry its row, or its listing if it has to be read. `isListed` is false if the listing was given up. */
async function rowsOf(
  recordings: Recordings,
  file: IndexFile,
  { deadline = Infinity, onlySketches }: IndexOptions,
): Promise<{ rows: (IndexedEntry | ListedEntry)[]; isListed: boolean }> {
  const rows: (IndexedEntry | ListedEntry)[] = []
  const isEnough = (): boolean =>
    rows.length === MOST_ENTRIES || (rows.length % 256 === 255 && performance.now() > deadline)
  const add = (listed: ListedEntry, row?: IndexedEntry): unknown =>
    rows.push(row?.isOf(listed) ? row : listed)
  const directory = directoryOf(recordings)
  if (directory) {
    // Not the store's own listing, whose `await` for each file takes as long as all the rest.
    for (const id of directory.idsOn('answers')) {
      if (isEnough()) return { rows, isListed: false }
      const row = file.find(id)
      if (onlySketches && row?.hasSketch) {
        rows.push(row)
        continue
      }
      const item = directory.itemOf(`answers/${id}`)
      if (item) add({ id, size: item.size, modified: item.modified }, row)
    }
  } else {
    for await (const listed of recordings.list()) {
      if (isEnough()) return { rows, isListed: false }
      add(listed, file.find(listed.id))
    }
  }
  return { rows, isListed: true }
}

/** Undefined if the entry has gone since it was listed. */
async function summarize(
  recordings: Recordings,
  id: string,
  memo: TurnMemo,
): Promise<EntrySummary | undefined> {
  try {
    const [entry, request] = await Promise.all([recordings.entry(id), recordings.request(id, memo)])
    if (!entry) return undefined
    const answer = (entry.assembled ?? [])
      .filter(({ type }) => type !== 'reasoning')
      .map((part) => (part.type === 'tool-call' ? `${part.name} ` : '') + textOfPart(part))
      .join(' ')
    return {
      sketch: request && sketchOf(request),
      recordedAt: Date.parse(entry.recordedAt) || 0,
      model: entry.model,
      protocol: entry.protocol,
      destination: request?.destination,
      run: entry.run,
      usage: entry.usage,
      totalMs: entry.timing.totalMs,
      messages: request?.messages.length,
      prompt: request && promptOf(request, EXCERPT_LENGTH),
      answer: excerpt(answer, EXCERPT_LENGTH),
    }
  } catch (error) {
    if (!isUnreadable(error)) throw error
    return { problem: messageOf(error) }
  }
}
