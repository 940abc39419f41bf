// What a cache holds, added up in one pass that keeps no entry.
import { LRUCache } from 'lru-cache'
import { bytesOf, type CacheFiles } from '../../recordings/files.ts'
import type { Shelf } from '../../stores/store.ts'
import { loadPrices, type Priced, priceOfAll } from '../costs/prices.ts'
import { bandOf, measure, NO_AMOUNTS, type Sums } from '../costs/totals.ts'

/** Prices change by the date, and some by the half hour. */
const PRICE_PERIOD_MS = 1_800_000

/** Entries that are priced alike. Looking up a price takes longer than reading an entry. */
interface Batch extends Priced, Sums {
  at: Date
  sums: ModelStats
}

export interface ModelStats {
  /** Null for recorded tools, model listings, and entries that MAS wrote. */
  model: string | null
  entries: number
  inputTokens: number
  outputTokens: number
  /** What recording cost, at list prices. Null if no price is known. */
  dollars: number | null
  /** Entries that `dollars` leaves out. */
  unpriced: number
  /** How long the provider took. */
  ms: number
}

export interface CacheStats {
  location: string
  entries: number
  /** Of the entries: those that are a second or later answer to their request, MAS's, and unreadable ones. */
  laterDraws: number
  foreign: number
  unreadable: number
  sharedFiles: number
  /** Damaged entries that were recorded again. */
  setAside: number
  bytes: { entries: number; shared: number; setAside: number; total: number }
  /** ISO 8601. */
  oldest: string | null
  newest: string | null
  /** Those with the most entries first. */
  models: ModelStats[]
}

export async function statsOf(files: CacheFiles, onProgress?: (done: number) => void): Promise<CacheStats> {
  const price = await loadPrices()
  const counts = { entries: 0, laterDraws: 0, foreign: 0, unreadable: 0 }
  const models = new Map<string | null, ModelStats>()
  let [size, oldest, newest] = [0, Infinity, -Infinity]
  const batches = new LRUCache<string, Batch>({
    max: 2000,
    dispose(batch) {
      const dollars = priceOfAll(price, batch, batch.at)
      if (dollars === undefined) batch.sums.unpriced += batch.calls
      else batch.sums.dollars = (batch.sums.dollars ?? 0) + dollars
    },
  })
  await files.visitEntries((_, file) => {
    counts.entries++
    onProgress?.(counts.entries)
    size += bytesOf(file)
    if (!('entry' in file)) {
      counts.unreadable++
      return
    }
    const { draw, usage, model, protocol, timing, recordedAt } = file.entry
    if (draw > 0) counts.laterDraws++
    if (file.kind === 'foreign') counts.foreign++
    const time = file.kind === 'ours' ? Date.parse(recordedAt) : NaN
    if (time < oldest) oldest = time
    if (time > newest) newest = time

    const sums = models.get(model ?? null) ?? noEntries(model ?? null)
    models.set(sums.model, sums)
    sums.entries++
    sums.inputTokens += usage?.input ?? 0
    sums.outputTokens += usage?.output ?? 0
    sums.ms += timing.totalMs
    const destination = file.kind === 'ours' ? String(file.request.destination) : ''
    if (!usage) {
      sums.unpriced++
      return
    }
    const at = time || Date.now()
    const name = `${Math.floor(at / PRICE_PERIOD_MS)} ${bandOf(usage)} ${protocol} ${model} ${destination}`
    const batch = batches.get(name) ?? { destination, protocol, model, at: new Date(at), sums, ...NO_AMOUNTS }
    batches.set(name, batch)
    measure(batch, { usage })
  })
  batches.clear()
  const [shared, damaged] = [await weigh(files, 'shared'), await weigh(files, 'damaged')]
  const dateOf = (time: number): string | null =>
    Number.isFinite(time) ? new Date(time).toISOString() : null
  return {
    location: files.location,
    ...counts,
    sharedFiles: shared.files,
    setAside: damaged.files,
    bytes: {
      entries: size,
      shared: shared.bytes,
      setAside: damaged.bytes,
      total: size + shared.bytes + damaged.bytes,
    },
    oldest: dateOf(oldest),
    newest: dateOf(newest),
    models: [...models.values()].sort(
      (a, b) => b.entries - a.entries || `${a.model}`.localeCompare(`${b.model}`),
    ),
  }
}

function noEntries(model: string | null): ModelStats {
  return { model, entries: 0, inputTokens: 0, outputTokens: 0, dollars: null, unpriced: 0, ms: 0 }
}

async function weigh({ source }: CacheFiles, shelf: Shelf): Promise<{ files: number; bytes: number }> {
  const sum = { files: 0, bytes: 0 }
  for await (const { size } of source.list(shelf)) {
    sum.files++
    sum.bytes += size
  }
  return sum
}
