// The changes that a MAS file does not hold yet: a line that names this journal, then one line for each.
import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { codeOf } from '../../errors.ts'
import type { Change } from './contents.ts'

/** Changes whenever the file does. Empty if there is no file. */
export function stampOf(stats: fs.Stats | undefined): string {
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : ''
}

export const statOf = (path: string): fs.Stats | undefined => fs.statSync(path, { throwIfNoEntry: false })

function readRange(descriptor: number, start: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(Math.max(0, length))
  return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, bytes.length, start))
}

/** One reader's place in a journal. */
export class Journal {
  readonly path: string
  /** The bytes read so far, always whole lines. */
  size = 0
  private firstLine = Buffer.alloc(0)
  private stamp = ''
  private cutShort = false

  constructor(path: string) {
    this.path = path
  }

  get changed(): boolean {
    return stampOf(statOf(this.path)) !== this.stamp
  }

  /** What was added since the last call. Undefined if the journal that was being read is gone. */
  readOn(): Change[] | undefined {
    if (!this.changed) return []
    let descriptor: number
    try {
      descriptor = fs.openSync(this.path, 'r')
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined
      throw error
    }
    try {
      const stats = fs.fstatSync(descriptor)
      if (!readRange(descriptor, 0, this.firstLine.length).equals(this.firstLine)) return undefined
      const tail = readRange(descriptor, this.size, stats.size - this.size)
      const whole = tail.subarray(0, tail.lastIndexOf('\n') + 1)
      const lines = whole
        .toString()
        .split('\n')
        .filter((line) => line.trim() !== '')
      const changes = lines.map((line) => JSON.parse(line) as Change)
      if (this.size === 0) this.firstLine = Buffer.from(whole.subarray(0, whole.indexOf('\n') + 1))
      this.size += whole.length
      this.cutShort = whole.length < tail.length
      this.stamp = stampOf(stats)
      return changes
    } finally {
      fs.closeSync(descriptor)
    }
  }

  /** For the holder of the lock, once it has read to the end. */
  append(change: Change): void {
    // Half a line is from a writer that died before it delivered that answer.
    if (this.cutShort) fs.truncateSync(this.path, this.size)
    const opening = this.size === 0 ? `${JSON.stringify({ journal: randomUUID() })}\n` : ''
    const bytes = Buffer.from(`${opening}${JSON.stringify(change)}\n`)
    fs.appendFileSync(this.path, bytes, { mode: 0o600 })
    if (opening) this.firstLine = Buffer.from(opening)
    this.size += bytes.length
    this.cutShort = false
    this.stamp = stampOf(statOf(this.path))
  }
}
