// Finds the caches that a logged run used, which may have been on another machine.
import { existsSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import type { RequestRecord } from '../../key/request.ts'
import { isUnreadable } from '../../recordings/files.ts'
import { openRecordings } from '../../recordings/open.ts'
import type { Recordings, StoredRequest, TurnMemo } from '../../recordings/recordings.ts'
import { turnMemo } from '../entries/turn-memo.ts'
import type { LoggedCall } from './calls.ts'
import { isAbridged } from './logged-requests.ts'
import { entryIdOf, type RunLog } from './runs.ts'

export interface CacheChoice {
  /** Caches that are open already. They are used where their locations match, and left open. */
  open?: Recordings[] | undefined
  /** As `--cache` takes it: used in place of the run's own, with the run's namespace. */
  cache?: string | undefined
  /** Likewise, but only if it is the run's own (a log holds no password), or that one is not on this machine. */
  usual?: string | undefined
}

export class RunCaches {
  /** A turn's digest means the same in every cache. */
  readonly memo = turnMemo()
  private readonly run: RunLog
  private readonly choice: CacheChoice
  private readonly found = new Map<string, Promise<Recordings | undefined>>()
  private readonly opened: Recordings[] = []

  constructor(run: RunLog, choice: CacheChoice) {
    this.run = run
    this.choice = choice
  }

  /** Undefined if it cannot be reached from here, as with a program's own store. */
  of({ cache: location }: LoggedCall): Promise<Recordings | undefined> {
    if (location === undefined) return Promise.resolve(undefined)
    const recordings = this.found.get(location) ?? this.find(location)
    this.found.set(location, recordings)
    return recordings
  }

  /** From the log if that holds it whole, else from the cache. */
  async requestOf(call: LoggedCall): Promise<RequestRecord | undefined> {
    const logged = call.key ? this.run.request(call.key) : undefined
    return logged && !isAbridged(logged) ? logged : this.storedRequestOf(call)
  }

  async storedRequestOf(call: LoggedCall): Promise<RequestRecord | undefined> {
    const id = entryIdOf(call)
    const recordings = id ? await this.of(call) : undefined
    // Every draw holds the same request.
    const stored =
      recordings &&
      ((await readableRequest(recordings, id as string, this.memo)) ??
        (await readableRequest(recordings, call.key as string, this.memo)))
    // A part of a request would be compared as if it were the whole.
    return stored?.missing.length === 0 ? stored : undefined
  }

  async close(): Promise<void> {
    await Promise.all(this.opened.map((recordings) => recordings.close()))
  }

  private async find(location: string): Promise<Recordings | undefined> {
    const { open, cache, usual } = this.choice
    const { namespace, url } = this.run.caches.find((each) => each.location === location) ?? {}
    if (cache) return this.open(cache, namespace)
    const already = open?.find((recordings) => recordings.location === location)
    if (already) return already
    const { file } = this.run
    if (isAbsolute(location) && (!file || existsSync(location))) return this.open(location)
    const here = usual ? await this.open(usual, namespace) : undefined
    // A report file can come from anywhere, so it never chooses a server to connect to.
    if (file || here?.location === location) return here
    return url ? this.open(location) : undefined
  }

  private async open(cache: string, namespace?: string): Promise<Recordings> {
    const recordings = await openRecordings(cache, namespace)
    this.opened.push(recordings)
    return recordings
  }
}

/** Undefined for an entry that is gone or unreadable. An outage still rejects. */
export function readableRequest(
  recordings: Recordings,
  id: string,
  memo?: TurnMemo,
): Promise<StoredRequest | undefined> {
  return recordings.request(id, memo).catch((error: unknown) => {
    if (isUnreadable(error)) return undefined
    throw error
  })
}
