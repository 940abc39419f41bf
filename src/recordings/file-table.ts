// What a prune knows of each file, in some 80 bytes and outside the heap. As objects and strings it takes 500.
import { entryId } from './entry.ts'
import { splitId } from './ids.ts'

/** Where each fact stands in a row. The digest comes first. */
const AT = { draw: 32, size: 36, recordedAt: 40, users: 48, firstNeed: 52, needs: 56, isSetAside: 60 }
const ROW_BYTES = 64
const ID_BYTES = AT.size

/** Files by id. They may need files of `needed`, or else of this table. */
export class FileTable implements Iterable<SurveyedFile> {
  length = 0
  bytes = Buffer.alloc(1024 * ROW_BYTES)
  readonly needed: FileTable
  /** The rows that files need, each file's side by side. */
  readonly needs: number[] = []
  /** A hash table of row numbers, counted from 1. */
  private slots = new Uint32Array(2048)
  private readonly sought = Buffer.alloc(ID_BYTES)

  constructor(needed?: FileTable) {
    this.needed = needed ?? this
  }

  at(row: number): SurveyedFile {
    return new SurveyedFile(this, row)
  }

  find(id: string): SurveyedFile | undefined {
    const { key, draw } = splitId(id)
    this.sought.write(key, 'hex')
    this.sought.writeUInt32LE(draw, AT.draw)
    const found = this.slots[this.slotOf(this.sought, 0)]
    return found ? this.at(found - 1) : undefined
  }

  /** A new file's numbers are all 0. */
  findOrAdd(id: string): SurveyedFile {
    const found = this.find(id)
    if (found) return found
    if (this.length * ROW_BYTES === this.bytes.length) this.grow()
    this.sought.copy(this.bytes, this.length * ROW_BYTES)
    this.slots[this.slotOf(this.sought, 0)] = ++this.length
    return this.at(this.length - 1)
  }

  *[Symbol.iterator](): Iterator<SurveyedFile> {
    for (let row = 0; row < this.length; row++) yield this.at(row)
  }

  *where(test: (file: SurveyedFile) => boolean): Iterable<SurveyedFile> {
    for (const file of this) if (test(file)) yield file
  }

  /** The slot that holds the id at `start` of `source`, or the free one where it belongs. */
  private slotOf(source: Buffer, start: number): number {
    const { slots, bytes } = this
    const hash = source.readUInt32LE(start) ^ Math.imul(source.readUInt32LE(start + AT.draw), 0x9e3779b1)
    for (let slot = hash & (slots.length - 1); ; slot = (slot + 1) & (slots.length - 1)) {
      const at = ((slots[slot] as number) - 1) * ROW_BYTES
      if (at < 0 || source.compare(bytes, at, at + ID_BYTES, start, start + ID_BYTES) === 0) return slot
    }
  }

  private grow(): void {
    const bytes = Buffer.alloc(2 * this.bytes.length)
    this.bytes.copy(bytes)
    this.bytes = bytes
    this.slots = new Uint32Array(2 * this.slots.length)
    for (let row = 0; row < this.length; row++) this.slots[this.slotOf(bytes, row * ROW_BYTES)] = row + 1
  }
}

/** A view of one row: an entry or a shared file. */
export class SurveyedFile {
  readonly row: number
  private readonly table: FileTable

  constructor(table: FileTable, row: number) {
    this.table = table
    this.row = row
  }

  /** An entry's key, or a shared file's digest. */
  get digest(): string {
    return this.table.bytes.toString('hex', this.row * ROW_BYTES, this.row * ROW_BYTES + AT.draw)
  }

  get draw(): number {
    return this.read(AT.draw)
  }

  get id(): string {
    return entryId(this.digest, this.draw)
  }

  /** 0 if a shared file is missing. */
  get size(): number {
    return this.read(AT.size)
  }

  set size(size: number) {
    this.write(AT.size, Math.min(size, 2 ** 32 - 1))
  }

  /** Milliseconds since the epoch. NaN if the entry is gone, or is not one that a prune may remove. */
  get recordedAt(): number {
    return this.table.bytes.readDoubleLE(this.row * ROW_BYTES + AT.recordedAt)
  }

  set recordedAt(time: number) {
    this.table.bytes.writeDoubleLE(time, this.row * ROW_BYTES + AT.recordedAt)
  }

  /** How many entries and shared files that stay name this shared file. */
  get users(): number {
    return this.read(AT.users)
  }

  set users(users: number) {
    this.write(AT.users, users)
  }

  /** Whether a prune has taken this shared file out of use, but not yet removed it. */
  get isSetAside(): boolean {
    return this.read(AT.isSetAside) === 1
  }

  set isSetAside(isSetAside: boolean) {
    this.write(AT.isSetAside, Number(isSetAside))
  }

  get needs(): SurveyedFile[] {
    const first = this.read(AT.firstNeed)
    return this.table.needs.slice(first, first + this.read(AT.needs)).map((row) => this.table.needed.at(row))
  }

  set needs(files: SurveyedFile[]) {
    this.write(AT.firstNeed, this.table.needs.length)
    this.write(AT.needs, files.length)
    for (const { row } of files) this.table.needs.push(row)
  }

  private read(at: number): number {
    return this.table.bytes.readUInt32LE(this.row * ROW_BYTES + at)
  }

  private write(at: number, value: number): void {
    this.table.bytes.writeUInt32LE(value, this.row * ROW_BYTES + at)
  }
}
