// The recorded request that is most like a missed one. Sketches pick a few candidates; a full comparison decides.
import { LRUCache } from 'lru-cache'
import { type Difference, differencesOf } from '../../key/difference.ts'
import type { RequestRecord } from '../../key/request.ts'
import { KEY_LENGTH } from '../../recordings/ids.ts'
import type { Recordings, StoredRequest, TurnMemo } from '../../recordings/recordings.ts'
import type { EntryIndex } from '../entries/entry-index.ts'
import type { IndexedEntry } from '../entries/index-file.ts'
import { scorerFor } from '../entries/sketch.ts'
import type { LoggedCall } from '../log/calls.ts'
import { lengthOf } from '../log/logged-requests.ts'
import { readableRequest } from '../log/run-caches.ts'
import { isDigestedFile, withFilesDigested } from './attachments.ts'
import { likeness } from './word-diff.ts'

export interface Nearest {
  entry: IndexedEntry
  request: StoredRequest
  differences: Difference[]
}

const CANDIDATES = 8
/** A candidate that scores this far below the best is not worth reading. */
const SCORE_MARGIN = 3.5
/** For a request of this many characters, candidates are read in turn, until one is very near. */
const LARGE = 100_000
const ONE_SMALL_CHANGE = 0.3

export class NearestSearch {
  /** Only a part of the cache is searched. */
  readonly partial: boolean
  /** Each with the number of the call that recorded it in this run, or 0. In that order. */
  private readonly entries: { entry: IndexedEntry; since: number }[]
  private readonly recordings: Recordings
  private readonly memo: TurnMemo
  /** The misses of one run tend to have the same neighbours. */
  private readonly requests = new LRUCache<string, StoredRequest>({
    maxSize: 4 * CANDIDATES * LARGE,
    sizeCalculation: lengthOf,
  })

  constructor(recordings: Recordings, index: EntryIndex, recordedBy: Map<unknown, number>, memo: TurnMemo) {
    this.recordings = recordings
    this.partial = index.partial
    this.entries = index.entries
      .map((entry) => ({ entry, since: recordedBy.get(entry.id) ?? 0 }))
      .sort((a, b) => a.since - b.since)
    this.memo = memo
  }

  get isEmpty(): boolean {
    return this.entries.length === 0
  }

  has(id: string | undefined): boolean {
    return this.entries.some(({ entry }) => entry.id === id)
  }

  /** Whether the cache held anything that the call could have been compared with. */
  heldAnyFor({ number, key }: LoggedCall): boolean {
    return this.partial || this.entries.some(({ entry, since }) => since < number && entry.id !== key)
  }

  /** What the run recorded from this call on was not there to be hit. */
  async find(sent: RequestRecord, call: LoggedCall): Promise<Nearest | undefined> {
    const candidates = this.candidates(sent, call)
    const isLarge = lengthOf(sent) > LARGE
    const compared = withFilesDigested(sent)
    const read = isLarge ? [] : await Promise.all(candidates.map(({ id }) => this.requestOf(id)))
    let best: (Nearest & { distance: number }) | undefined
    for (const [i, entry] of candidates.entries()) {
      if (isLarge && best && best.distance < ONE_SMALL_CHANGE) break
      const request = isLarge ? await this.requestOf(entry.id) : read[i]
      if (!request) continue
      const differences = differencesOf(request, compared)
      const distance = distanceOf(differences)
      const isNearer =
        !best ||
        distance < best.distance ||
        (distance === best.distance && entry.recordedAt > best.entry.recordedAt)
      if (isNearer) best = { entry, request, differences, distance }
    }
    return best
  }

  private async requestOf(id: string): Promise<StoredRequest | undefined> {
    const kept = this.requests.get(id)
    if (kept) return kept
    const stored = await readableRequest(this.recordings, id, this.memo)
    const request = stored && withFilesDigested(stored)
    this.requests.set(id, request)
    return request
  }

  private candidates(sent: RequestRecord, { number, key }: LoggedCall): IndexedEntry[] {
    const scoreOf = scorerFor(sent)
    const top: { entry: IndexedEntry; score: number }[] = []
    for (const { entry, since } of this.entries) {
      if (since >= number) break
      // Later draws repeat the first one's request.
      if (entry.id.length > KEY_LENGTH || !entry.hasSketch) continue
      const score = scoreOf(entry.bytes, entry.sketchAt)
      const last = top[CANDIDATES - 1]
      // Among equals, as when a date changes daily, the latest recording is the one to compare with.
      if (last && (score < last.score || (score === last.score && entry.recordedAt <= last.entry.recordedAt)))
        continue
      if (entry.id === key) continue
      top.push({ entry, score })
      top.sort((a, b) => b.score - a.score || b.entry.recordedAt - a.entry.recordedAt).splice(CANDIDATES)
    }
    return top.filter(({ score }) => score >= (top[0]?.score ?? 0) - SCORE_MARGIN).map(({ entry }) => entry)
  }
}

/**
 * A message or field counts for about 1 at most; past that, small changes are still a little nearer than large ones.
 * The same words under another setting are nearer than other words.
 */
function distanceOf(differences: Difference[]): number {
  const byTop = new Map<string, { sum: number; count: number }>()
  for (const difference of differences) {
    const { sum, count } = byTop.get(difference.top) ?? { sum: 0, count: 0 }
    if (sum < 1) byTop.set(difference.top, { sum: sum + weightOf(difference), count: count + 1 })
  }
  return [...byTop.values()].reduce(
    (total, { sum, count }) => total + (sum < 1 ? sum : 1 + sum / count / 100),
    0,
  )
}

function weightOf({ area, top, before, after, reordered }: Difference): number {
  const isScalar = [before, after].every(
    (text) => text === undefined || /^(?:[-\d.e]+|true|false|null)$/.test(text),
  )
  if (area === 'address' || top === 'model' || reordered || (area === 'field' && isScalar)) return 0.1
  if (before === undefined || after === undefined) return area === 'field' ? 0.3 : 0.9
  return 0.2 + 0.8 * (1 - likeness(before, after))
}

/** Whether two requests share too little for their differences to explain anything. */
export function areUnrelated({ messages }: RequestRecord, differences: Difference[]): boolean {
  const strange = differences.filter(({ area, top, before, after }) => {
    if (messages.length > 0 ? area !== 'message' : !/^(?:input|prompt|query|contents?)$/.test(top))
      return false
    if (isDigestedFile(before) && isDigestedFile(after)) return false
    return after !== undefined && (before === undefined || likeness(before, after) < 0.25)
  })
  return new Set(strange.map(({ top }) => top)).size >= Math.max(1, messages.length)
}
