import { fieldText, type RequestRecord } from '../../key/request.ts'
import { objectOf, stringOf } from '../../protocols/loose.ts'
import { openaiChat } from '../../protocols/openai-chat.ts'
import type { Claim } from '../../stores/store.ts'
import { DamagedEntry, decodeEntry, type Entry, entryId } from '../entry.ts'
import { decodeForHit } from '../hit-part.ts'
import { entryText, layOut } from '../layout.ts'
import type { ListedEntry, Lookup, Recordings, StoredRequest } from '../recordings.ts'
import { loadRequest } from '../stored-request.ts'
import type { Change, Contents } from './contents.ts'
import { statOf } from './journal.ts'
import { JournaledFile } from './journaled-file.ts'
import { ascii } from './json-text.ts'
import { type Form, fromMasEntry } from './mas-entry.ts'
import { masKey, previewOf, previewOfStored, pythonTrim, routedKey, withoutCredentials } from './preview.ts'

export interface MasFileOptions {
  /** What the steps inside this cache put before the preview in MAS's key. */
  prefix?: string | undefined
  /** The name of the provider manifest, which later versions of MAS put in the key. */
  leaf?: string | undefined
  /** The provider's address as that manifest spells it. */
  apiBase?: string | undefined
  includePreview?: boolean | undefined
  /** Hides what the file holds now, and removes it with the first new answer. */
  startAfresh?: boolean | undefined
  /** What this command's other processes have recorded is part of the fresh start. */
  command?: string | undefined
}

type WriteOptions = Parameters<Recordings['write']>[2]

/** What MAS calls, and how it names it, when no ref gives a provider. */
const DEFAULT_LEAF = { leaf: 'openai-direct', apiBase: 'https://api.openai.com/v1' }
const PLAIN: Form = { model: undefined, stream: false, streamUsage: false }

/** A file is started afresh once in a process. */
const startedAfresh = new Set<string>()

/** Entries in a MAS cache file. Ours hit on our key alone; those that MAS wrote hit on its key. */
export class MasRecordings implements Recordings {
  readonly location: string
  private readonly file: JournaledFile
  private readonly options: MasFileOptions
  /** MAS keeps no times, so its entries date from the file as it was when opened. */
  private readonly origin: { path: string; modified: number }
  /** Each hidden entry's text, by which a newer entry of the same id is told from it. */
  private readonly retired = new Map<string, string | undefined>()

  /** Throws if the file is corrupt. */
  constructor(path: string, options: MasFileOptions = {}) {
    this.file = new JournaledFile(path)
    this.location = this.file.path
    this.options = options
    const contents = this.file.current()
    this.origin = { path: this.location, modified: statOf(this.location)?.mtimeMs ?? Date.now() }
    if (!options.startAfresh || startedAfresh.has(this.location)) return
    for (const id of contents.ids()) {
      const answer = contents.answer(id)
      const isFresh = options.command && answer && objectOf(JSON.parse(answer)).command === options.command
      if (!isFresh) this.retired.set(id, answer ?? contents.foreign(id))
    }
  }

  async read({ request, protocol, body }: Lookup, draw: number): Promise<Entry | undefined> {
    const contents = this.file.current()
    const ours = this.answer(contents, entryId(request.key, draw), decodeForHit)
    // A sample label asks for an independent set of answers, which MAS's one answer is not.
    if (ours || !contents.mayHoldForeign || protocol !== openaiChat.name || request.sample) return ours
    const preview = previewOf(body.text())
    if (preview === undefined) return undefined
    const form = formOf(request)
    const {
      prefix,
      leaf,
      apiBase = request.destination.replace(/\/chat\/completions(\?.*)?$/, ''),
    } = this.options
    const keys = [
      ...[{ leaf: leaf ?? '', apiBase }, ...(this.options.apiBase ? [] : [DEFAULT_LEAF])].map((route) =>
        routedKey(preview, { ...route, model: form.model ?? '' }),
      ),
      ...(prefix ? [masKey(preview, prefix)] : []),
      masKey(preview),
    ]
    const key = keys.find((each) => this.visible(each, contents.foreign(each)))
    return key === undefined ? undefined : this.foreign(contents, key, form)
  }

  async entry(id: string): Promise<Entry | undefined> {
    const contents = this.file.current()
    return this.answer(contents, id) ?? this.foreign(contents, id, PLAIN)
  }

  async claim(id: string): Promise<Claim | undefined> {
    return this.file.claim(`${id}.claim`)
  }

  async write(entry: Entry, request: RequestRecord, { replace, body }: WriteOptions): Promise<boolean> {
    const id = entryId(entry.key, entry.draw)
    const layout = layOut(request)
    const text = nested(entryText(entry, request, layout), 3)
    const isChat = entry.protocol === openaiChat.name
    const preview = !isChat
      ? undefined
      : body
        ? previewOf(body.text())
        : previewOfStored(request, entry.bindings)
    const { prefix = '', includePreview } = this.options
    const key = preview === undefined ? entry.key : masKey(preview, prefix)
    const shown =
      includePreview && preview ? pythonTrim(prefix + withoutCredentials(preview, request)) : undefined

    const written = await this.file.change((contents): Change | undefined => {
      if (this.visible(id, contents.answer(id))) {
        if (!replace) return undefined
        this.refuseNewerFormat(contents, id)
      }
      const replaced = replace && !request.sample && contents.foreign(key) ? [key] : []
      const retired = [...this.retired.keys()].filter((old) => contents.textOf(old) === this.retired.get(old))
      return {
        remove: [...replaced, ...retired],
        put: { id, under: key, text, preview: shown },
        shared: layout.shared
          .filter(({ digest }) => !contents.shared.has(digest))
          .map((part) => [part.digest, nested(part.bytes().toString(), 2)]),
      }
    })
    if (written && this.options.startAfresh) {
      this.retired.clear()
      startedAfresh.add(this.location)
    }
    return written
  }

  async *list(): AsyncIterable<ListedEntry> {
    const contents = this.file.current()
    for (const id of contents.ids()) {
      const text = this.visible(id, contents.textOf(id))
      if (text) yield { id, size: text.length }
    }
  }

  /** MAS does not keep the request of an entry. */
  async request(id: string): Promise<StoredRequest | undefined> {
    const contents = this.file.current()
    if (!this.answer(contents, id)) return undefined
    const request = await loadRequest(Buffer.from(contents.answer(id) as string), async (digest) => {
      const part = contents.shared.get(digest)
      return part === undefined ? undefined : Buffer.from(part)
    })
    if (!request) throw new DamagedEntry(this.placeOf(id), 'its request cannot be read')
    return request
  }

  async remove(id: string): Promise<void> {
    await this.file.change((contents) => (contents.textOf(id) ? { remove: [id] } : undefined))
  }

  async warning(): Promise<string | undefined> {
    return this.file.spare.warning()
  }

  close(): Promise<void> {
    return this.file.close()
  }

  private placeOf(id: string): string {
    return `${id} in ${this.location}`
  }

  private visible(id: string, text: string | undefined): string | undefined {
    return this.retired.get(id) === text ? undefined : text
  }

  private answer(
    contents: Contents,
    id: string,
    decode: typeof decodeForHit = decodeEntry,
  ): Entry | undefined {
    const text = this.visible(id, contents.answer(id))
    return text === undefined ? undefined : decode(Buffer.from(text), id, () => this.placeOf(id))
  }

  private foreign(contents: Contents, key: string, form: Form): Entry | undefined {
    const text = this.visible(key, contents.foreign(key))
    return text === undefined ? undefined : fromMasEntry(text, key, form, this.origin)
  }

  private refuseNewerFormat(contents: Contents, id: string): void {
    try {
      this.answer(contents, id)
    } catch (error) {
      if (!(error instanceof DamagedEntry)) throw error
    }
  }
}

/** One of our files, as it stands at this depth of MAS's. */
function nested(text: string, depth: number): string {
  return ascii(text.trimEnd()).replaceAll('\n', `\n${'  '.repeat(depth)}`)
}

function formOf(request: RequestRecord): Form {
  const field = (name: string): unknown => JSON.parse(fieldText(request, name) ?? 'null')
  return {
    model: stringOf(field('model')),
    stream: field('stream') === true,
    streamUsage: objectOf(field('stream_options')).include_usage === true,
  }
}
