// A page of a cache's entries, the newest first, in plain data.
import { isString, type Json } from '../../key/json.ts'
import { objectOf } from '../../protocols/loose.ts'
import { CacheFiles } from '../../recordings/files.ts'
import { splitId } from '../../recordings/ids.ts'
import type { Recordings } from '../../recordings/recordings.ts'
import { type IndexOptions, indexEntries } from './entry-index.ts'
import type { EntryDetails, IndexedEntry } from './index-file.ts'

/** An entry must pass every filter. Letter case is ignored. */
export interface ListOptions extends Pick<IndexOptions, 'env' | 'onProgress'> {
  /** A part of the model's name. */
  model?: string | undefined
  newerThanMs?: number | undefined
  olderThanMs?: number | undefined
  /** Anywhere in the request or the answer's text, or the start of a key. */
  text?: string | undefined
  offset?: number | undefined
  limit?: number | undefined
}

export interface EntryRow extends EntryDetails {
  id: string
  key: string
  draw: number
  size: number
  model?: string | undefined
  /** ISO 8601. Absent if the entry cannot be read. */
  recordedAt?: string | undefined
}

export interface Listing {
  /** Entries in the cache. */
  total: number
  /** Those that pass the filters, on this page or another. */
  matching: number
  /** The cache holds more entries than the index covers. */
  partial: boolean
  entries: EntryRow[]
}

export async function listEntries(recordings: Recordings, options: ListOptions = {}): Promise<Listing> {
  const { newerThanMs = Infinity, olderThanMs = -Infinity, text, offset = 0, limit = Infinity } = options
  const model = options.model?.toLowerCase()
  const { entries, partial } = await indexEntries(recordings, options)
  const now = Date.now()
  let rows = entries
    .map((entry) => ({ entry, time: entry.recordedAt }))
    .filter(({ time }) => now - time <= newerThanMs && now - time > olderThanMs)
    .filter(({ entry }) => !model || entry.model?.toLowerCase().includes(model))
  if (text) {
    const ids = rows.map(({ entry }) => entry.id)
    const found = await search(await CacheFiles.of(recordings), ids, text.toLowerCase(), options.onProgress)
    rows = rows.filter(({ entry }) => found.has(entry.id))
  }
  rows.sort((a, b) => b.time - a.time || (a.entry.id < b.entry.id ? 1 : -1))
  const page = rows.slice(offset, offset + limit).map(({ entry }) => rowOf(entry))
  return { total: entries.length, matching: rows.length, partial, entries: page }
}

function rowOf(entry: IndexedEntry): EntryRow {
  const { id, size, model, recordedAt: time } = entry
  const recordedAt = time ? new Date(time).toISOString() : undefined
  return { id, ...splitId(id), size, model, recordedAt, ...entry.details() }
}

async function search(
  files: CacheFiles,
  ids: string[],
  text: string,
  onProgress: ListOptions['onProgress'],
): Promise<Set<string>> {
  const holds = (value: unknown): boolean =>
    typeof value === 'string'
      ? value.toLowerCase().includes(text)
      : Object.values(objectOf(value)).some(holds)
  const holdsJson = (value: Json | undefined): boolean => {
    if (isString(value)) return holds(value.includes('\\') ? JSON.parse(value) : value.slice(1, -1))
    return typeof value === 'object' && (Array.isArray(value) ? value : value.values).some(holdsJson)
  }
  const inShared = files.finder((digest, part) =>
    holdsJson(part?.content?.get('messages') ?? part?.content?.get('value')) ? digest : undefined,
  )
  const matches = async (id: string): Promise<boolean> => {
    if (text.length >= 8 && id.startsWith(text)) return true
    const file = await files.entry(id)
    if (!file || !('entry' in file)) return false
    const said = file.entry.assembled ?? []
    if (holds(said.map((part) => ({ ...part, type: undefined })))) return true
    if (file.kind === 'foreign') return false
    return holds([file.request.lastTurn, file.request.fields]) || (await inShared(file.needs)).length > 0
  }
  const found = new Set<string>()
  let done = 0
  await files.visit(ids, async (id) => {
    if (await matches(id)) found.add(id)
    onProgress?.(++done, ids.length)
  })
  return found
}
