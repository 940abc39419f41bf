import { asBuffer } from '../key/body.ts'
import { sha256 } from '../key/digest.ts'
import type { RequestRecord } from '../key/request.ts'
import { DirectoryStore } from '../stores/directory.ts'
import type { Claim, Store } from '../stores/store.ts'
import { DamagedEntry, decodeEntry, type Entry, entryId } from './entry.ts'
import { decodeForHit } from './hit-part.ts'
import { entryText, layOut, type SharedFile } from './layout.ts'
import type { ListedEntry, Lookup, Recordings, StoredRequest, TurnMemo } from './recordings.ts'
import { loadRequest } from './stored-request.ts'

/** How soon a writer looks again at every earlier turn in a directory, where looking is cheap. */
const DIRECTORY_TRUST_MS = 1000
const SERVER_TRUST_MS = 300_000
const MOST_CHECKED_TURNS = 20_000
const SHARED_AT_ONCE = 16

/** Entries in our own format, on any store. */
export class StoreRecordings implements Recordings {
  readonly store: Store
  readonly location: string
  readonly isEmpty: Recordings['isEmpty']
  readonly warning: Recordings['warning']
  private readonly trustMs: number
  /** For a turn's digest, since when it and all before it have been seen in the store. The latest last. */
  private checkedTurns = new Map<string, number>()

  constructor(store: Store) {
    this.store = store
    this.location = store.location
    this.trustMs = store instanceof DirectoryStore ? DIRECTORY_TRUST_MS : SERVER_TRUST_MS
    this.isEmpty = store.isEmpty?.bind(store)
    this.warning = store.warning?.bind(store)
  }

  async read({ request }: Lookup, draw: number): Promise<Entry | undefined> {
    const id = entryId(request.key, draw)
    const bytes = await this.store.get(`answers/${id}`)
    return bytes && decodeForHit(asBuffer(bytes), id, () => this.placeOf(id))
  }

  async entry(id: string): Promise<Entry | undefined> {
    const bytes = await this.store.get(`answers/${id}`)
    return bytes && decodeEntry(bytes, id, () => this.placeOf(id))
  }

  claim(id: string): Promise<Claim | undefined> {
    return this.store.claim(`answers/${id}`)
  }

  async write(entry: Entry, request: RequestRecord, { replace }: { replace: boolean }): Promise<boolean> {
    const id = entryId(entry.key, entry.draw)
    const layout = layOut(request)
    const bytes = Buffer.from(entryText(entry, request, layout))
    if (replace) {
      await this.setAsideIfDamaged(id)
      await this.store.put(`answers/${id}`, bytes)
    } else if (!(await this.store.add(`answers/${id}`, bytes))) {
      return false
    }
    // The entry goes first: a prune that removes a shared file then either sees the entry or is undone here.
    // Should this fail, the entry still hits, and the next writer restores what is missing.
    await this.share(request, layout.shared).catch(() => this.checkedTurns.clear())
    return true
  }

  async *list(): AsyncIterable<ListedEntry> {
    for await (const { name, ...rest } of this.store.list('answers')) {
      yield { id: name.slice('answers/'.length), ...rest }
    }
  }

  async request(id: string, memo?: TurnMemo): Promise<StoredRequest | undefined> {
    const bytes = await this.store.get(`answers/${id}`)
    if (!bytes) return undefined
    decodeEntry(bytes, id, () => this.placeOf(id))
    const request = await loadRequest(bytes, (digest) => this.store.get(`shared/${digest}`), memo)
    if (!request) throw new DamagedEntry(this.placeOf(id), 'its request cannot be read')
    return request
  }

  remove(id: string): Promise<void> {
    return this.store.delete(`answers/${id}`)
  }

  close(): Promise<void> {
    return this.store.close()
  }

  /** Where a user finds this entry. */
  placeOf(id: string): string {
    return this.store instanceof DirectoryStore
      ? this.store.pathOf(`answers/${id}`)
      : `${id} in ${this.location}`
  }

  /** A file that a merge left with conflict marks still holds answers that somebody paid for. */
  private async setAsideIfDamaged(id: string): Promise<void> {
    const bytes = await this.store.get(`answers/${id}`)
    if (!bytes) return
    try {
      decodeEntry(bytes, id, () => this.placeOf(id))
    } catch (error) {
      if (!(error instanceof DamagedEntry)) throw error
      await this.store.add(`damaged/${sha256(bytes)}`, bytes)
    }
  }

  /**
   * A turn that is there after the entry was written stands for those before it: a prune that removes one of
   * them removes this one too, and then sees the entry. Other losses show once the trust has run out.
   */
  private async share({ fields }: RequestRecord, files: SharedFile[]): Promise<void> {
    if (files.length === 0) return
    const largeFields = files.slice(0, fields.filter((field) => field.digest).length)
    const turns = files.slice(largeFields.length)
    const now = performance.now()
    const witness = turns.findLast(({ digest }) => this.checkedTurns.has(digest))
    const checkedAt = (witness && this.checkedTurns.get(witness.digest)) ?? -Infinity
    const isRecent = witness && now - checkedAt < this.trustMs
    const isTrusted = isRecent && (await this.store.has(`shared/${witness.digest}`))
    // The store has lost files, so what else we remember of it would only mislead the next turns.
    if (isRecent && !isTrusted) this.checkedTurns.clear()
    const unsure = isTrusted ? turns.slice(turns.indexOf(witness) + 1) : turns
    await this.restore([...largeFields, ...unsure])
    for (const { digest } of unsure) {
      this.checkedTurns.delete(digest)
      this.checkedTurns.set(digest, isTrusted ? checkedAt : now)
    }
    if (this.checkedTurns.size > MOST_CHECKED_TURNS)
      this.checkedTurns = new Map([...this.checkedTurns].slice(-MOST_CHECKED_TURNS / 2))
  }

  private async restore(files: SharedFile[]): Promise<void> {
    const ensure = async ({ digest, bytes }: SharedFile): Promise<void> => {
      const name = `shared/${digest}`
      if (!(await this.store.has(name))) await this.store.add(name, bytes())
    }
    for (let i = 0; i < files.length; i += SHARED_AT_ONCE) {
      await Promise.all(files.slice(i, i + SHARED_AT_ONCE).map(ensure))
    }
  }
}
