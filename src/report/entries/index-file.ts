// The file of an index: a line for each entry, with its id, size, stamp, sketch, time, model and details between tabs.
import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { sha256 } from '../../key/digest.ts'
import type { Environment } from '../../key/values.ts'
import type { Usage } from '../../protocols/protocol.ts'
import type { ListedEntry } from '../../recordings/recordings.ts'
import { latestFirst, replacePrivateFile, stateDirectory } from '../../state.ts'
import { SKETCH_LENGTH } from './sketch.ts'

/** Part of the file's name. Change it with the rows or the sketch. */
const VERSION = 3
const MOST_INDEXES = 16
const [TAB, NEWLINE, ZERO, CLOSING_BRACE] = [9, 10, 48, 125]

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

export interface EntrySummary extends EntryDetails {
  sketch?: string | undefined
  recordedAt?: number | undefined
  model?: string | undefined
}

/** A view of one row, whose columns are decoded on demand. */
export class IndexedEntry {
  readonly id: string
  readonly bytes: Buffer
  /** Where the sketch stands in `bytes`. */
  readonly sketchAt: number
  private readonly start: number
  private readonly stampAt: number

  constructor(id: string, bytes: Buffer, start: number) {
    this.id = id
    this.bytes = bytes
    this.start = start
    this.stampAt = bytes.indexOf(TAB, start + id.length + 1) + 1
    this.sketchAt = bytes.indexOf(TAB, this.stampAt) + 1
  }

  static of(
    listed: ListedEntry,
    { sketch = '', recordedAt = 0, model, ...details }: EntrySummary,
  ): IndexedEntry {
    const head = Buffer.from(`${listed.id}\t${listed.size}\t${stampOf(listed)}\t${sketch}`, 'latin1')
    const rest = Buffer.from(
      `\t${recordedAt}\t${JSON.stringify(model ?? null)}\t${JSON.stringify(details)}\n`,
    )
    return new IndexedEntry(listed.id, Buffer.concat([head, rest]), 0)
  }

  get size(): number {
    return this.numberAt(this.start + this.id.length + 1)
  }

  /** False if its request is not known: it is damaged, or MAS wrote it. */
  get hasSketch(): boolean {
    return this.bytes[this.sketchAt] !== TAB
  }

  /** Milliseconds since the epoch; 0 if unknown. */
  get recordedAt(): number {
    return this.numberAt(this.sketchAt + (this.hasSketch ? SKETCH_LENGTH : 0) + 1)
  }

  get model(): string | undefined {
    return (JSON.parse(this.column(2)) as string | null) ?? undefined
  }

  details(): EntryDetails {
    return JSON.parse(this.column(3)) as EntryDetails
  }

  /** False if the entry has changed since it was indexed. */
  isOf(listed: ListedEntry): boolean {
    return this.size === listed.size && this.numberAt(this.stampAt) === stampOf(listed)
  }

  row(): Buffer {
    return this.bytes.subarray(this.start, this.bytes.indexOf(NEWLINE, this.start) + 1)
  }

  /** Every listing reads these of every row, and a string for each would cost more than the sorting. */
  private numberAt(start: number): number {
    const { bytes } = this
    let number = 0
    for (let at = start; (bytes[at] as number) >= ZERO; at++)
      number = 10 * number + (bytes[at] as number) - ZERO
    return number
  }

  /** Counted from the sketch. */
  private column(position: number): string {
    let from = this.sketchAt
    for (let i = 0; i < position; i++) from = this.bytes.indexOf(TAB, from) + 1
    return this.bytes.toString('utf8', from, this.bytes.indexOf(position === 3 ? NEWLINE : TAB, from))
  }
}

function stampOf({ modified = 0 }: ListedEntry): number {
  return Math.floor(Math.abs(modified))
}

export class IndexFile {
  private readonly folder: string
  private readonly path: string
  private readonly bytes: Buffer
  private next = 0
  private bytesFound = 0
  private starts: Map<string, number> | undefined

  constructor(location: string, env: Environment | undefined) {
    this.folder = join(stateDirectory(env), 'index')
    this.path = join(this.folder, `${sha256(location).slice(0, 32)}.${VERSION}.tsv`)
    try {
      this.bytes = readFileSync(this.path)
    } catch {
      // There is no index yet, or it cannot be read: it is built anew.
      this.bytes = Buffer.alloc(0)
    }
  }

  get exists(): boolean {
    return this.bytes.length > 0
  }

  /** Whether it has rows that nobody has asked for. */
  get hasOthers(): boolean {
    return this.bytesFound < this.bytes.length
  }

  /** Quickest in the order in which the rows were saved, since the others then need no looking at. */
  find(id: string): IndexedEntry | undefined {
    const { bytes, next } = this
    const isNext = bytes[next + id.length] === TAB && bytes.toString('latin1', next, next + id.length) === id
    const start = isNext ? next : (this.starts ??= startsIn(bytes)).get(id)
    if (start === undefined) return undefined
    const end = bytes.indexOf(NEWLINE, start)
    if (bytes[end - 1] !== CLOSING_BRACE) return undefined
    this.next = end + 1
    this.bytesFound += end + 1 - start
    return new IndexedEntry(id, bytes, start)
  }

  save(entries: IndexedEntry[]): void {
    const { folder, path } = this
    try {
      replacePrivateFile(path, Buffer.concat(entries.map((entry) => entry.row())))
      for (const name of latestFirst(folder).slice(MOST_INDEXES)) rmSync(join(folder, name), { force: true })
    } catch {
      // Without the memo, the next call is slower and gives the same result.
    }
  }
}

function startsIn(bytes: Buffer): Map<string, number> {
  const starts = new Map<string, number>()
  const text = bytes.toString('latin1')
  for (let start = 0, end = text.indexOf('\n'); end > 0; end = text.indexOf('\n', (start = end + 1)))
    starts.set(text.slice(start, text.indexOf('\t', start)), start)
  return starts
}
