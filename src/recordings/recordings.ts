import type { Body } from '../key/body.ts'
import type { KeyedRequest, Message, RequestRecord } from '../key/request.ts'
import type { Claim } from '../stores/store.ts'
import type { Entry } from './entry.ts'

export interface Lookup {
  request: KeyedRequest
  /** The protocol's name. */
  protocol: string
  /** The client's JSON, with no tokens in it. */
  body: Body
}

export interface ListedEntry {
  /** See `entryId`. */
  id: string
  size: number
  modified?: number
}

export interface StoredRequest extends RequestRecord {
  /** The digests of shared parts that are gone or damaged. Hits do not need them. */
  missing: string[]
}

export interface Turn {
  messages: Message[]
  earlierTurns: string | undefined
}

/** Shared turns by digest. */
export interface TurnMemo {
  get(digest: string): Turn | undefined
  set(digest: string, turn: Turn): unknown
}

/**
 * Entries by key and draw. Reading throws `DamagedEntry` or `NewerFormat` for one bad entry;
 * any other error is an outage.
 */
export interface Recordings {
  /** For messages, so without a password. */
  readonly location: string
  /** For a hit, so the entry may lack `assembled`. */
  read(lookup: Lookup, draw: number): Promise<Entry | undefined>
  claim(id: string): Promise<Claim | undefined>
  /** Without `replace`, false if the entry exists. `body` is at hand when recording, but not when copying. */
  write(entry: Entry, request: RequestRecord, options: { replace: boolean; body?: Body }): Promise<boolean>
  list(): AsyncIterable<ListedEntry>
  entry(id: string): Promise<Entry | undefined>
  /** The whole request that an entry answers. `memo` spares a reader of many requests the turns that they share. */
  request(id: string, memo?: TurnMemo): Promise<StoredRequest | undefined>
  remove(id: string): Promise<void>
  close(): Promise<void>
  /** As a `Store` has them. */
  readonly isEmpty?: (() => Promise<boolean>) | undefined
  readonly warning?: (() => Promise<string | undefined>) | undefined
}

export async function isEmpty(recordings: Recordings): Promise<boolean> {
  if (recordings.isEmpty) return recordings.isEmpty()
  for await (const _ of recordings.list()) return false
  return true
}
