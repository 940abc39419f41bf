// Calls are synchronous: entries are small and cached by the system, and a trip to the thread pool costs more.
import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, resolve, sep } from 'node:path'
import { codeOf } from '../errors.ts'
import { claimFile, type FileClaim } from './file-claim.ts'
import { type Claim, checkName, isName, type Shelf, type Store, type StoredItem } from './store.ts'

const NO_HARD_LINKS = new Set(['EPERM', 'ENOTSUP', 'ENOSYS', 'EOPNOTSUPP', 'EISDIR'])

/** `<root>/<shelf>/<first two digits>/<name>.json`, with claims and unfinished writes in `<root>/tmp`. */
export class DirectoryStore implements Store {
  readonly location: string
  private readonly scratch: string
  private readonly claims = new Map<string, FileClaim>()
  private readonly seenFolders = new Set<string>()
  private lastWasMissing = false

  constructor(root: string) {
    this.location = resolve(root)
    this.scratch = `${this.location}${sep}tmp`
  }

  pathOf(name: string): string {
    const slash = checkName(name).indexOf('/')
    const id = name.slice(slash + 1)
    return `${this.location}${sep}${name.slice(0, slash)}${sep}${id.slice(0, 2)}${sep}${id}.json`
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    const path = this.pathOf(name)
    // Misses come in runs, and asking first is cheaper than a failed open.
    if (this.lastWasMissing && !fs.statSync(path, { throwIfNoEntry: false })) return undefined
    const bytes = unlessMissing(() => readFile(path))
    this.lastWasMissing = bytes === undefined
    return bytes
  }

  async has(name: string): Promise<boolean> {
    return fs.statSync(this.pathOf(name), { throwIfNoEntry: false }) !== undefined
  }

  async add(name: string, bytes: Uint8Array): Promise<boolean> {
    const claim = this.claims.get(name)
    this.claims.delete(name)
    const link = (from: string, to: string): void => this.withFolderFor(to, () => fs.linkSync(from, to))
    if (claim?.becomes(this.pathOf(name), bytes, link)) return true
    return this.publish(name, bytes, (from, to) => {
      try {
        fs.linkSync(from, to)
      } catch (error) {
        if (codeOf(error) !== 'EEXIST' && !NO_HARD_LINKS.has(codeOf(error) ?? '')) throw error
        if (fs.existsSync(to)) return false
        // Without hard links, only the claim keeps two writers apart.
        fs.renameSync(from, to)
      }
      return true
    })
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    this.publish(name, bytes, fs.renameSync)
  }

  async claim(name: string): Promise<Claim | undefined> {
    const path = `${this.scratch}${sep}${checkName(name).replace('/', '-')}.claim`
    const claim = this.withFolderFor(path, () => claimFile(path, () => this.claims.delete(name)))
    if (claim) this.claims.set(name, claim)
    return claim
  }

  async *list(shelf: Shelf): AsyncIterable<StoredItem> {
    for (const id of this.idsOn(shelf)) {
      const item = this.itemOf(`${shelf}/${id}`)
      if (item) yield item
    }
  }

  itemOf(name: string): StoredItem | undefined {
    const stats = fs.statSync(this.pathOf(name), { throwIfNoEntry: false })
    return stats?.isFile() ? { name, size: stats.size, modified: stats.mtimeMs } : undefined
  }

  *idsOn(shelf: Shelf): Iterable<string> {
    const top = `${this.location}${sep}${shelf}`
    for (const folder of namesIn(top).filter((each) => /^[0-9a-f]{2}$/.test(each))) {
      for (const file of namesIn(`${top}${sep}${folder}`)) {
        const id = file.slice(0, -'.json'.length)
        if (file.startsWith(folder) && file.endsWith('.json') && isName(`${shelf}/${id}`)) yield id
      }
    }
  }

  async delete(name: string): Promise<void> {
    unlessMissing(() => fs.unlinkSync(this.pathOf(name)))
  }

  async close(): Promise<void> {}

  private publish<Result>(
    name: string,
    bytes: Uint8Array,
    move: (from: string, to: string) => Result,
  ): Result {
    const path = this.pathOf(name)
    const temporary = `${this.scratch}${sep}${randomUUID()}.part`
    try {
      this.withFolderFor(temporary, () => fs.writeFileSync(temporary, bytes, { flag: 'wx' }))
      return this.withFolderFor(path, () => move(temporary, path))
    } finally {
      unlessMissing(() => fs.unlinkSync(temporary))
    }
  }

  /** Folders are made on demand, so that reading leaves no trace and the store may be deleted at any time. */
  private withFolderFor<Result>(path: string, action: () => Result): Result {
    const folder = dirname(path)
    try {
      // A new cache lacks most of its folders, and asking costs a fraction of failing.
      if (this.seenFolders.has(folder) || fs.existsSync(folder)) return action()
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error
    } finally {
      this.seenFolders.add(folder)
    }
    if (!fs.existsSync(this.location)) fs.mkdirSync(this.location, { recursive: true, mode: 0o700 })
    fs.mkdirSync(folder, { recursive: true })
    if (folder === this.scratch) fs.writeFileSync(`${folder}${sep}.gitignore`, '*\n')
    return action()
  }
}

const SLAB_BYTES = 256 * 1024
let slab = Buffer.alloc(0)

/** Reads without asking for the size first, which would double the cost of a small entry. */
function readFile(path: string): Buffer {
  if (slab.length < SLAB_BYTES / 4) slab = Buffer.allocUnsafeSlow(SLAB_BYTES)
  const descriptor = fs.openSync(path, fs.constants.O_RDONLY)
  try {
    const length = fs.readSync(descriptor, slab, 0, slab.length, 0)
    // The slab is full, or a network file system may have stopped at a block's end.
    if (length === slab.length || length % 512 === 0) return fs.readFileSync(descriptor)
    const bytes = slab.subarray(0, length)
    slab = slab.subarray(length)
    return bytes
  } finally {
    fs.closeSync(descriptor)
  }
}

function namesIn(folder: string): string[] {
  return unlessMissing(() => fs.readdirSync(folder)) ?? []
}

function unlessMissing<Result>(action: () => Result): Result | undefined {
  try {
    return action()
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined
    throw error
  }
}
