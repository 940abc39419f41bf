// A summary of every entry in a cache, kept in the state directory so that each entry is read only once.
// The store's listing decides what exists; the file is only a memo, and may be deleted at any time.
import { readFileSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { messageOf } from '../../errors.ts'
import { sha256 } from '../../key/digest.ts'
import type { Environment } from '../../key/values.ts'
import { textOfPart } from '../../protocols/assemble.ts'
import type { Usage } from '../../protocols/protocol.ts'
import { DamagedEntry, NewerFormat } from '../../recordings/entry.ts'
import type { ListedEntry, Recordings, TurnMemo } from '../../recordings/recordings.ts'
import { directoryOf, visitAll } from '../../recordings/visit.ts'
import { latestFirst, replacePrivateFile, stateDirectory } from '../../state.ts'
import { excerpt } from '../text/words.ts'
import { promptOf } from './prompt.ts'
import { SKETCH_LENGTH, sketchOf } from './sketch.ts'
import { turnMemo } from './turn-memo.ts'

/** Part of the file's name. Change it with the rows or the sketch. */
const VERSION = 3
const MOST_INDEXES = 16
/** A smaller cache that is read as quickly needs no index, and should not push out another's. */
const WORTH_KEEPING = { entries: 20, ms: 50 }
/** An index is held in memory, so a larger cache is indexed in part. */
const MOST_ENTRIES = 500_000
const EXCERPT_LENGTH = 200
const [TAB, NEWLINE, ZERO] = [9, 10, 48]

export interface EntryDetails {
  protocol?: string | undefined
  destination?: string | undefined
  run?: string | undefined
  usage?: Usage | undefined
  totalMs?: number | undefined
  messages?: number | undefined
  /** The start of the last message. */
  prompt?: string | undefined
  /** The start of the answer. */
  answer?: string | undefined
  /** Why the entry cannot be read. */
  problem?: string | undefined
}

/** A view of one row, whose columns are: id, stamp, sketch, time, model, details. They are decoded on demand. */
export class IndexedEntry {
  readonly id: string
  readonly stamp: string
  readonly bytes: Buffer
  /** Where the sketch stands in `bytes`. */
  readonly sketchAt: number
  private readonly start: number

  constructor(id: string, stamp: string, bytes: Buffer, start: number) {
    this.id = id
    this.stamp = stamp
    this.bytes = bytes
    this.start = start
    this.sketchAt = start + id.length + stamp.length + 2
  }

  get size(): number {
    return Number.parseInt(this.stamp, 10)
  }

  /** False if its request is not known: it is damaged, or MAS wrote it. */
  get hasSketch(): boolean {
    return this.bytes[this.sketchAt] !== TAB
  }

  /** Milliseconds since the epoch; 0 if unknown. */
  get recordedAt(): number {
    // Every listing reads this of every row, and a string for each would cost more than the sorting.
    const { bytes } = this
    let at = this.hasSketch ? this.sketchAt + SKETCH_LENGTH + 1 : this.sketchAt + 1
    let time = 0
    for (; (bytes[at] as number) >= ZERO; at++) time = 10 * time + (bytes[at] as number) - ZERO
    return time
  }

  get model(): string | undefined {
    return (JSON.parse(this.column(2)) as string | null) ?? undefined
  }

  details(): EntryDetails {
    return JSON.parse(this.column(3)) as EntryDetails
  }

  row(): Buffer {
    return this.bytes.subarray(this.start, this.bytes.indexOf(NEWLINE, this.start) + 1)
  }

  /** Counted from the sketch. */
  private column(position: number): string {
    let from = this.sketchAt
    for (let i = 0; i < position; i++) from = this.bytes.indexOf(TAB, from) + 1
    return this.bytes.toString('utf8', from, this.bytes.indexOf(position === 3 ? NEWLINE : TAB, from))
  }
}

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
  const folder = join(stateDirectory(env), 'index')
  const path = join(folder, `${sha256(recordings.location).slice(0, 32)}.${VERSION}.tsv`)
  const rows = load(path)
  const { entries, unread, isListed } = await compare(recordings, rows, options)
  const known = entries.length
  const memo = turnMemo()
  const startedAt = performance.now()
  let done = 0
  try {
    await visitAll(recordings, unread, async (listed) => {
      if (performance.now() >= deadline) return
      const entry = await summarize(recordings, listed, memo)
      if (entry) entries.push(entry)
      done++
      onProgress?.(done, unread.length)
    })
  } finally {
    const isStale = entries.length > known || (isListed && known < rows.size)
    const isWorthIt =
      entries.length >= WORTH_KEEPING.entries || performance.now() - startedAt > WORTH_KEEPING.ms
    if (isStale && (rows.size > 0 || isWorthIt)) save(folder, path, entries)
  }
  return { entries, partial: !isListed || done < unread.length }
}

/** Sorts a cache's entries by whether their rows can be used. `isListed` is false if the listing was given up. */
async function compare(
  recordings: Recordings,
  rows: Map<string, IndexedEntry>,
  { deadline = Infinity, onlySketches }: IndexOptions,
): Promise<{ entries: IndexedEntry[]; unread: ListedEntry[]; isListed: boolean }> {
  const [entries, unread]: [IndexedEntry[], ListedEntry[]] = [[], []]
  let seen = 0
  const isEnough = (): boolean => ++seen > MOST_ENTRIES || (seen % 256 === 0 && performance.now() > deadline)
  const place = (listed: ListedEntry, row: IndexedEntry | undefined): void => {
    if (row?.stamp === stampOf(listed)) entries.push(row)
    else unread.push(listed)
  }
  const directory = directoryOf(recordings)
  if (directory) {
    // Not the store's own listing, whose `await` for each file takes as long as all the rest.
    for (const id of directory.idsOn('answers')) {
      if (isEnough()) return { entries, unread, isListed: false }
      const row = rows.get(id)
      if (onlySketches && row?.hasSketch) {
        entries.push(row)
        continue
      }
      const stats = statSync(directory.pathOf(`answers/${id}`), { throwIfNoEntry: false })
      if (stats?.isFile()) place({ id, size: stats.size, modified: stats.mtimeMs }, row)
    }
  } else {
    for await (const listed of recordings.list()) {
      if (isEnough()) return { entries, unread, isListed: false }
      place(listed, rows.get(listed.id))
    }
  }
  return { entries, unread, isListed: true }
}

/** Changes when the entry does. Small integers are several times quicker to spell out. */
function stampOf({ size, modified = 0 }: ListedEntry): string {
  return `${size}:${(modified % 1e9) | 0}`
}

function load(path: string): Map<string, IndexedEntry> {
  const rows = new Map<string, IndexedEntry>()
  try {
    const bytes = readFileSync(path)
    const text = bytes.toString('latin1')
    for (let start = 0, end = text.indexOf('\n'); end > 0; end = text.indexOf('\n', (start = end + 1))) {
      const afterId = text.indexOf('\t', start)
      const id = text.slice(start, afterId)
      const stamp = text.slice(afterId + 1, text.indexOf('\t', afterId + 1))
      if (text[end - 1] === '}') rows.set(id, new IndexedEntry(id, stamp, bytes, start))
    }
  } catch {
    // There is no index yet, or it cannot be read: it is built anew.
  }
  return rows
}

function save(folder: string, path: string, entries: IndexedEntry[]): void {
  try {
    replacePrivateFile(path, Buffer.concat(entries.map((entry) => entry.row())))
    for (const name of latestFirst(folder).slice(MOST_INDEXES)) rmSync(join(folder, name), { force: true })
  } catch {
    // Without the memo, the next call is slower and gives the same result.
  }
}

/** Undefined if the entry has gone since it was listed. */
async function summarize(
  recordings: Recordings,
  listed: ListedEntry,
  memo: TurnMemo,
): Promise<IndexedEntry | undefined> {
  const indexed = (
    sketch: string,
    time: number,
    model: string | undefined,
    details: EntryDetails,
  ): IndexedEntry => {
    const stamp = stampOf(listed)
    const rest = Buffer.from(`\t${time}\t${JSON.stringify(model ?? null)}\t${JSON.stringify(details)}\n`)
    const head = Buffer.from(`${listed.id}\t${stamp}\t${sketch}`, 'latin1')
    return new IndexedEntry(listed.id, stamp, Buffer.concat([head, rest]), 0)
  }
  try {
    const [entry, request] = await Promise.all([
      recordings.entry(listed.id),
      recordings.request(listed.id, memo),
    ])
    if (!entry) return undefined
    const said = Array.isArray(entry.assembled)
      ? entry.assembled.filter(({ type }) => type !== 'reasoning')
      : []
    const answer = said
      .map((part) => (part.type === 'tool-call' ? `${part.name} ` : '') + textOfPart(part))
      .join(' ')
    return indexed(request ? sketchOf(request) : '', Date.parse(entry.recordedAt) || 0, entry.model, {
      protocol: entry.protocol,
      destination: request?.destination,
      run: entry.run,
      usage: entry.usage,
      totalMs: entry.timing.totalMs,
      messages: request?.messages.length,
      prompt: request && promptOf(request, EXCERPT_LENGTH),
      answer: excerpt(answer, EXCERPT_LENGTH),
    })
  } catch (error) {
    if (!(error instanceof DamagedEntry || error instanceof NewerFormat)) throw error
    return indexed('', 0, undefined, { problem: messageOf(error) })
  }
}
