// A summary of every entry in a cache, kept in the state directory so that each entry is read only once.
// The store's listing decides what exists; the file is only a memo, and may be deleted at any time.
import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { messageOf } from '../../errors.ts'
import { sha256 } from '../../key/digest.ts'
import type { Environment } from '../../key/values.ts'
import { textOfPart } from '../../protocols/assemble.ts'
import type { Usage } from '../../protocols/protocol.ts'
import { DamagedEntry, NewerFormat } from '../../recordings/entry.ts'
import type { ListedEntry, Recordings, TurnMemo } from '../../recordings/recordings.ts'
import { latestFirst, replacePrivateFile, stateDirectory } from '../../state.ts'
import type { DirectoryStore } from '../../stores/directory.ts'
import { excerpt } from '../text/words.ts'
import { directoryOf, type FolderStamps, folderStampsOf, listedIn } from './folder-stamps.ts'
import { promptOf } from './prompt.ts'
import { SKETCH_LENGTH, sketchOf } from './sketch.ts'
import { turnMemo } from './turn-memo.ts'

/** Part of the file's name. Change it with the rows or the sketch. */
const VERSION = 2
const MOST_INDEXES = 16
/** Fewer entries are read about as fast as their index. */
const SMALLEST_KEPT = 20
/** An index is held in memory, so a larger cache is indexed in part. */
const MOST_ENTRIES = 500_000
const READS_AT_ONCE = 16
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
  /** Sooner, but may overlook that a file in a directory was edited in place: see `isCurrent`. */
  trustFolders?: boolean | undefined
  /** A time as `performance.now()` gives it. */
  deadline?: number | undefined
}

export async function indexEntries(recordings: Recordings, options: IndexOptions = {}): Promise<EntryIndex> {
  const { env, onProgress, deadline = Infinity, trustFolders } = options
  const folder = join(stateDirectory(env), 'index')
  const path = join(folder, `${sha256(recordings.location).slice(0, 32)}.${VERSION}.tsv`)
  const { rows, stamps: earlier } = load(path)
  const directory = directoryOf(recordings)
  const stamps = directory ? folderStampsOf(directory) : {}
  const unchanged = new Set(Object.keys(stamps).filter((name) => stamps[name] === earlier[name]))
  const { entries, unread, isListed } = directory
    ? sortByFolder(directory, rows, trustFolders ? unchanged : new Set(), deadline)
    : await sortByListing(recordings, rows, deadline)
  const known = entries.length
  const memo = turnMemo()
  let done = 0
  try {
    for (; done < unread.length && performance.now() < deadline; done += READS_AT_ONCE) {
      const read = await Promise.all(
        unread.slice(done, done + READS_AT_ONCE).map((each) => summarize(recordings, each, memo)),
      )
      entries.push(...read.filter((each) => each !== undefined))
      onProgress?.(done + read.length, unread.length)
    }
  } finally {
    const isStale =
      entries.length > known ||
      (isListed && (known < rows.size || unchanged.size < Object.keys(stamps).length))
    if (isStale && (rows.size > 0 || entries.length >= SMALLEST_KEPT)) save(folder, path, stamps, entries)
  }
  return { entries, partial: !isListed || done < unread.length }
}

/** False if the entry's file in a directory has changed since it was indexed. */
export function isCurrent(recordings: Recordings, { id, stamp }: IndexedEntry): boolean {
  const directory = directoryOf(recordings)
  const listed = directory && listedIn(directory, id)
  return !directory || (listed !== undefined && stampOf(listed) === stamp)
}

/** A cache's entries, by whether their rows can be used. */
interface Sorted {
  entries: IndexedEntry[]
  unread: ListedEntry[]
  /** False if the listing was given up. */
  isListed: boolean
}

async function sortByListing(
  recordings: Recordings,
  rows: Map<string, IndexedEntry>,
  deadline: number,
): Promise<Sorted> {
  const sorted: Sorted = { entries: [], unread: [], isListed: true }
  let seen = 0
  for await (const listed of recordings.list()) {
    if (isEnough(++seen, deadline)) return { ...sorted, isListed: false }
    place(listed, rows.get(listed.id), sorted)
  }
  return sorted
}

function sortByFolder(
  store: DirectoryStore,
  rows: Map<string, IndexedEntry>,
  trusted: Set<string>,
  deadline: number,
): Sorted {
  const sorted: Sorted = { entries: [], unread: [], isListed: true }
  let seen = 0
  for (const id of store.idsOn('answers')) {
    if (isEnough(++seen, deadline)) return { ...sorted, isListed: false }
    const row = rows.get(id)
    // A damaged entry is likely to be mended in place.
    if (row?.hasSketch && trusted.has(id.slice(0, 2))) sorted.entries.push(row)
    else place(listedIn(store, id), row, sorted)
  }
  return sorted
}

function isEnough(seen: number, deadline: number): boolean {
  return seen > MOST_ENTRIES || (seen % 256 === 0 && performance.now() > deadline)
}

function place(listed: ListedEntry | undefined, row: IndexedEntry | undefined, sorted: Sorted): void {
  if (listed && row?.stamp === stampOf(listed)) sorted.entries.push(row)
  else if (listed) sorted.unread.push(listed)
}

/** Changes when the entry does. */
function stampOf({ size, modified = 0 }: ListedEntry): string {
  return `${size}:${Math.floor(modified)}`
}

/** The first line holds the folders' stamps. */
function load(path: string): { rows: Map<string, IndexedEntry>; stamps: FolderStamps } {
  const rows = new Map<string, IndexedEntry>()
  let stamps: FolderStamps = {}
  try {
    const bytes = readFileSync(path)
    const text = bytes.toString('latin1')
    const first = text.indexOf('\n') + 1
    stamps = { ...(JSON.parse(text.slice(0, first)) as FolderStamps) }
    for (
      let start = first, end = text.indexOf('\n', first);
      end > 0;
      end = text.indexOf('\n', (start = end + 1))
    ) {
      const afterId = text.indexOf('\t', start)
      const id = text.slice(start, afterId)
      const stamp = text.slice(afterId + 1, text.indexOf('\t', afterId + 1))
      if (text[end - 1] === '}') rows.set(id, new IndexedEntry(id, stamp, bytes, start))
    }
  } catch {
    // There is no index yet, or it cannot be read: it is built anew.
  }
  return { rows, stamps }
}

function save(folder: string, path: string, stamps: FolderStamps, entries: IndexedEntry[]): void {
  try {
    replacePrivateFile(
      path,
      Buffer.concat([Buffer.from(`${JSON.stringify(stamps)}\n`), ...entries.map((entry) => entry.row())]),
    )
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
