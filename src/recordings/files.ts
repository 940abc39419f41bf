// A cache as files that name each other, for the commands that look after it. Nothing here writes.
import { existsSync, realpathSync } from 'node:fs'
import { LRUCache } from 'lru-cache'
import { messageOf } from '../errors.ts'
import { asBuffer } from '../key/body.ts'
import { isDigest, sha256 } from '../key/digest.ts'
import { type JsonObject, stringifyJson } from '../key/json.ts'
import { objectOf } from '../protocols/loose.ts'
import { DirectoryStore } from '../stores/directory.ts'
import type { Shelf, Store } from '../stores/store.ts'
import { contentOf, DamagedEntry, decodeEntry, type Entry, FORMAT, NewerFormat } from './entry.ts'
import type { Recordings } from './recordings.ts'
import { StoreRecordings } from './store-recordings.ts'
import { messagesOf, parseFile } from './stored-request.ts'
import { type Items, visitAll } from './visit.ts'

const REMEMBERED_SHARED = 100_000

/** `needs` are the digests of the shared files that it names. */
export type EntryFile =
  | { kind: 'ours'; entry: Entry; request: Record<string, unknown>; bytes: Uint8Array; needs: string[] }
  | { kind: 'foreign'; entry: Entry; needs: string[] }
  | { kind: 'damaged' | 'newer-format'; problem: string; bytes?: Uint8Array; needs: string[] }

/** For an entry that MAS wrote, only its answer counts. */
export function bytesOf(file: EntryFile): number {
  return file.kind === 'foreign' ? Buffer.byteLength(contentOf(file.entry.answer)) : (file.bytes?.length ?? 0)
}

export interface SharedPart {
  /** Undefined if it is not JSON in this release's format. */
  content: JsonObject | undefined
  isNewer: boolean
  bytes: Uint8Array
  needs: string[]
}

export class CacheFiles {
  readonly recordings: Recordings
  /** Undefined for a MAS file, which looks after its shared parts by itself. */
  readonly store: Store | undefined
  readonly source: Pick<Store, 'get' | 'list'> & {
    /** In a MAS file: the id of each of our entries, with the key that it stands under. */
    places?(): ReadonlyMap<string, string>
  }

  private constructor(recordings: Recordings, source: CacheFiles['source'], store?: Store) {
    this.recordings = recordings
    this.source = source
    this.store = store
  }

  static async of(recordings: Recordings): Promise<CacheFiles> {
    if (recordings instanceof StoreRecordings)
      return new CacheFiles(recordings, recordings.store, recordings.store)
    const { JournaledFile } = await import('./mas-file/journaled-file.ts')
    const file = new JournaledFile(recordings.location)
    return new CacheFiles(recordings, {
      places: () => file.current().places(),
      async get(name) {
        const [shelf, id = ''] = name.split('/')
        const text = shelf === 'shared' ? file.current().shared.get(id) : file.current().answer(id)
        return text === undefined ? undefined : Buffer.from(text)
      },
      async *list(shelf) {
        if (shelf !== 'shared') return
        for (const [digest, text] of file.current().shared)
          yield { name: `shared/${digest}`, size: text.length }
      },
    })
  }

  get location(): string {
    return this.recordings.location
  }

  visit<Item>(items: Items<Item>, visit: (item: Item) => Promise<unknown>): Promise<void> {
    return visitAll(this.recordings, items, visit)
  }

  /** In a directory, asking for the sizes as well would take four times as long. */
  ids(shelf: 'answers' | 'shared'): Items<string> {
    const { store, recordings, source } = this
    if (store instanceof DirectoryStore) return store.idsOn(shelf)
    return (async function* () {
      if (shelf === 'answers') for await (const { id } of recordings.list()) yield id
      else for await (const { name } of source.list(shelf)) yield name.slice(shelf.length + 1)
    })()
  }

  /** Reads every entry. */
  visitEntries(visit: (id: string, file: EntryFile) => unknown): Promise<void> {
    return this.visit(this.ids('answers'), async (id) => {
      const file = await this.entry(id)
      return file && visit(id, file)
    })
  }

  /** Undefined if it is gone. */
  async entry(id: string): Promise<EntryFile | undefined> {
    const bytes = await this.source.get(`answers/${id}`)
    try {
      if (bytes) {
        const entry = decodeEntry(bytes, id, () => this.placeOf(id))
        const request = objectOf(objectOf(entry).request)
        const needs = [...Object.values(objectOf(request.sharedFields)), request.earlierTurns].filter(
          isDigest,
        )
        return { kind: 'ours', entry, request, bytes, needs }
      }
      const entry = this.store ? undefined : await this.recordings.entry(id)
      return entry?.foreign ? { kind: 'foreign', entry, needs: [] } : undefined
    } catch (error) {
      if (!isUnreadable(error)) throw error
      const kind = error instanceof NewerFormat ? 'newer-format' : 'damaged'
      return { kind, problem: messageOf(error), bytes, needs: digestsIn(bytes) }
    }
  }

  async shared(name: string): Promise<SharedPart | undefined> {
    const bytes = await this.source.get(`shared/${name}`)
    if (!bytes) return undefined
    const content = parseFile(bytes)
    const format = Number(content?.get('format'))
    if (format !== FORMAT)
      return { content: undefined, isNewer: format > FORMAT, bytes, needs: digestsIn(bytes) }
    return { content, isNewer: false, bytes, needs: [content?.tag('earlierTurns')].filter(isDigest) }
  }

  /**
   * Gives a function that follows an entry's `needs` back to the first turn, until `look` finds something.
   * Results are remembered, so a conversation is read once however many entries it has.
   */
  finder(
    look: (digest: string, part: SharedPart | undefined) => string | undefined,
  ): (needs: string[]) => Promise<string[]> {
    const known = new LRUCache<string, string>({ max: REMEMBERED_SHARED })
    const follow = async (start: string): Promise<string> => {
      const path = new Set<string>()
      let found: string | undefined
      for (let digest: string | undefined = start; digest && found === undefined && !path.has(digest); ) {
        found = known.get(digest)
        if (found !== undefined) break
        path.add(digest)
        const part: SharedPart | undefined = await this.shared(digest)
        found = look(digest, part)
        digest = part?.content && part.needs[0]
      }
      for (const digest of path) known.set(digest, found ?? '')
      return found ?? ''
    }
    return async (needs) => (await Promise.all(needs.map(follow))).filter(Boolean)
  }

  /** Also through a link. */
  isAt(location: string): boolean {
    const real = (place: string): string => (existsSync(place) ? realpathSync(place) : place)
    return real(location) === real(this.location)
  }

  /** Where a user finds an entry or a shared file. */
  placeOf(id: string, shelf: Shelf = 'answers'): string {
    const { store, location } = this
    return store instanceof DirectoryStore ? store.pathOf(`${shelf}/${id}`) : `${id} in ${location}`
  }
}

/** Whether the error is about one entry. Any other is an outage. */
export function isUnreadable(error: unknown): error is DamagedEntry | NewerFormat {
  return error instanceof DamagedEntry || error instanceof NewerFormat
}

/** Whether a shared file still holds what its name says. */
export function isIntact(digest: string, { content: file }: SharedPart): boolean {
  if (!file) return false
  const value = file.get('value')
  return (value ? sha256(stringifyJson(value)) : messagesOf(file, 'messages').at(-1)?.digest) === digest
}

/** A file that cannot be understood may need anything that it mentions. */
function digestsIn(bytes: Uint8Array | undefined): string[] {
  return [
    ...new Set(
      bytes &&
        asBuffer(bytes)
          .toString('latin1')
          .match(/\b[0-9a-f]{64}\b/g),
    ),
  ]
}
