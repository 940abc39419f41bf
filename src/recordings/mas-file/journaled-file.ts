// A write appends to a journal beside the file, so it costs the same at any size. The journal is folded
// into the file when writing pauses, and at exit. Readers take no lock and leave no trace.
import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { codeOf, messageOf, UsageError } from '../../errors.ts'
import { claimFile } from '../../stores/file-claim.ts'
import type { Claim } from '../../stores/store.ts'
import { type Change, Contents, type Put, readContents } from './contents.ts'
import { Journal, stampOf, statOf } from './journal.ts'
import { savedOver } from './rescue.ts'
import { Spare } from './spare.ts'

const LOCK_RETRY_MS = 3
const MOST_ATTEMPTS = 20
const WATCH_MS = 500
const DRAFT = '.draft'
const IDLE_MS = 1000
/** A larger file waits longer, which keeps folding under about 1% of the time however writes are spaced. */
const IDLE_MS_PER_BYTE = 0.001

const unfolded = new Set<JournaledFile>()
const foldAllAtExit = (): void => unfolded.forEach((file) => file.foldIfFree())

export class JournaledFile {
  readonly path: string
  readonly spare: Spare
  private readonly scratch: string
  private contents = new Contents('')
  private journal: Journal
  /** Of the file that `contents` came from. Undefined calls for a new reading. */
  private stamp: string | undefined
  private size = 0
  private idle: NodeJS.Timeout | undefined
  /** What this process has written, by id. */
  private readonly puts = new Map<string, Put>()
  /** Those that MAS has saved over. They are in `contents`, and go into the file with the next fold. */
  private rescued: Change[] = []

  constructor(path: string) {
    // A link must still be a link after the file is replaced.
    this.path = fs.existsSync(path) ? fs.realpathSync(path) : resolve(path)
    // Not FILE.tmp, which other programs take for their own drafts.
    this.scratch = `${this.path}.reprise-tmp`
    this.spare = new Spare(this.path)
    this.journal = new Journal(`${this.path}.journal`)
  }

  /** The file and its journal as they are now, whoever changed them. */
  current(): Contents {
    // In this order: a fold replaces the file before it removes the journal.
    if (!this.journal.changed && stampOf(statOf(this.path)) === this.stamp) return this.contents
    const before = this.contents
    let stats: fs.Stats | undefined
    do {
      stats = statOf(this.path)
      if (stampOf(stats) !== this.stamp) this.load(stats)
      // Deleting the file deletes all its entries, those in the journal too.
      if (!stats) break
      const changes = this.orRefuse(this.journal.path, () => this.journal.readOn())
      if (!changes) this.stamp = undefined
      for (const change of changes ?? []) this.contents.apply(change)
      // Another process may have folded between our look at the file and our look at the journal.
    } while (stampOf(statOf(this.path)) !== this.stamp)
    if (this.contents !== before) this.spare.compare(this.contents, stats)
    return this.contents
  }

  claim(name: string): Claim | undefined {
    // Any process removes the folder once it is empty.
    for (let attempt = 0; ; attempt++) {
      try {
        if (attempt > 0) fs.mkdirSync(this.scratch, { recursive: true })
        const claim = claimFile(join(this.scratch, name))
        if (claim) this.foldLater()
        return claim
      } catch (error) {
        if (codeOf(error) !== 'ENOENT' || attempt === MOST_ATTEMPTS) throw error
      }
    }
  }

  /** `decide` sees the latest contents, and no other writer comes between. False if it makes no change. */
  change(decide: (contents: Contents) => Change | undefined): Promise<boolean> {
    return this.locked(() => {
      const change = decide(this.current())
      if (!change) return false
      if (this.stamp === '') this.create()
      this.journal.append(change)
      this.contents.apply(change)
      if (!change.put) return true
      if (this.puts.size === 0) fs.watchFile(this.path, { persistent: false, interval: WATCH_MS }, this.look)
      this.puts.set(change.put.id, change.put)
      return true
    })
  }

  /** Never throws: what cannot be folded now stays in the journal, where every reader finds it. */
  foldIfFree(): void {
    try {
      const lock = this.needsFold() ? this.claim('lock') : undefined
      try {
        if (lock) this.fold()
      } finally {
        void lock?.release()
      }
      this.tidy()
    } catch {}
  }

  async close(): Promise<void> {
    try {
      // A reader only finishes the work of a writer that was killed.
      if (!unfolded.has(this)) return this.journal.size > 0 ? this.foldIfFree() : this.tidy()
      while (this.needsFold() && !(await this.locked(() => this.fold())));
      this.tidy()
    } finally {
      clearTimeout(this.idle)
      fs.unwatchFile(this.path, this.look)
      unfolded.delete(this)
      if (unfolded.size === 0) process.off('exit', foldAllAtExit)
    }
  }

  /** Seeing each change by itself keeps a user's deletion from being taken for part of a save by MAS. */
  private readonly look = (): void => {
    try {
      this.current()
    } catch {
      // The next call reports it.
    }
  }

  private needsFold(): boolean {
    if (this.puts.size > 0) this.look()
    return this.rescued.length > 0 || statOf(this.journal.path) !== undefined
  }

  private async locked<Result>(action: () => Result): Promise<Result> {
    for (;;) {
      const lock = this.claim('lock')
      if (lock) {
        try {
          return action()
        } finally {
          void lock.release()
        }
      }
      await sleep(LOCK_RETRY_MS)
    }
  }

  private foldLater(): void {
    if (unfolded.size === 0) process.on('exit', foldAllAtExit)
    unfolded.add(this)
    clearTimeout(this.idle)
    const wait = IDLE_MS + (this.size + this.journal.size) * IDLE_MS_PER_BYTE
    this.idle = setTimeout(() => this.foldIfFree(), wait).unref()
  }

  private load(stats: fs.Stats | undefined): void {
    const before = this.contents
    this.contents = stats ? this.orRefuse(this.path, () => readContents(this.path)) : new Contents('')
    this.startFrom(stats)
    const isUnsaved = this.rescued.length > 0
    this.rescued = stats ? savedOver(this.puts.values(), before, this.contents, isUnsaved) : []
    for (const change of this.rescued) this.contents.apply(change)
    if (this.rescued.length > 0) this.foldLater()
  }

  private startFrom(stats: fs.Stats | undefined): void {
    this.journal = new Journal(this.journal.path)
    this.stamp = stampOf(stats)
    this.size = stats?.size ?? 0
  }

  private orRefuse<Result>(path: string, read: () => Result): Result {
    try {
      return read()
    } catch (error) {
      throw new UsageError(
        `Cannot read the cache file ${path}: ${causeOf(error, path)}. It was left as it is. ` +
          'Repair it, restore it from version control, or move it away to start a new one.',
      )
    }
  }

  private create(): void {
    fs.rmSync(this.journal.path, { force: true })
    fs.writeFileSync(this.path, '{}', { flag: 'wx', mode: 0o600 })
    this.current()
  }

  /** False if someone who takes no lock, such as MAS or an editor, changed the file meanwhile. */
  private fold(): boolean {
    const contents = this.current()
    if (this.journal.size > 0 || this.rescued.length > 0) {
      // Its own name, since a fold that takes seconds can lose the lock to another.
      const draft = join(this.scratch, randomUUID() + DRAFT)
      contents.saveAs(draft)
      this.spare.keep(draft)
      const stats = statOf(this.path)
      if (!stats || stampOf(stats) !== this.stamp || this.journal.changed) return false
      fs.chmodSync(draft, stats.mode)
      fs.renameSync(draft, this.path)
      this.startFrom(statOf(this.path))
      this.rescued = []
    }
    fs.rmSync(this.journal.path, { force: true })
    return true
  }

  private tidy(): void {
    try {
      const lock = claimFile(join(this.scratch, 'lock'))
      if (!lock) return
      try {
        for (const name of fs.readdirSync(this.scratch)) {
          const path = join(this.scratch, name)
          if (name.endsWith(DRAFT)) fs.rmSync(path, { force: true })
          // Only the claim of a dead process can be taken.
          else if (/\.(?:claim|next)$/.test(name)) void claimFile(path)?.release()
        }
      } finally {
        void lock.release()
      }
      fs.rmSync(join(this.scratch, '.clock'), { force: true })
      fs.rmdirSync(this.scratch)
    } catch {
      // There is no folder, or another writer still holds a claim there, and will tidy up in its turn.
    }
  }
}

/** The parser's own message quotes the text, which may hold prompts. */
function causeOf(error: unknown, path: string): string {
  if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') return 'it is not UTF-8'
  if (!(error instanceof SyntaxError)) return messageOf(error)
  const text = fs.readFileSync(path, 'utf8')
  const marks = text.search(/^<{7} /m)
  const [, position, excerpt] =
    /position (\d+)|, (?:\.{3})?"(.*)"(?:\.{3})? is not valid/s.exec(error.message) ?? []
  const faultAt = excerpt ? text.indexOf(excerpt) + excerpt.length / 2 : Number(position ?? text.length)
  const offset = marks >= 0 ? marks : faultAt
  const place = path.endsWith('.journal') ? '' : ` near line ${text.slice(0, offset).split('\n').length}`
  return `${marks >= 0 ? 'it has merge conflict marks' : 'it is not valid JSON'}${place}`
}
