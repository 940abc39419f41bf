import type { Shelf, StoredItem } from './store.ts'

/** Each fails alone: a server that is failing over may still be read, and only a survey needs every shard. */
export type Access = 'read' | 'write' | 'survey'

/** One would-be holder's side of a claim. */
export interface Lease {
  /** Takes or prolongs it. False while a rival holds it. */
  take(): Promise<boolean>
  /** Leaves a rival's alone. */
  drop(): Promise<unknown>
}

export interface Page {
  items: StoredItem[]
  next: (() => Promise<Page>) | undefined
}

/**
 * What is particular to one kind of server. Any call may hang or be repeated: `RemoteStore` adds
 * the time limits, retries and heartbeats. No error holds a password.
 */
export interface Backend {
  readonly location: string
  get(name: string): Promise<Uint8Array | undefined>
  has(name: string): Promise<boolean>
  add(name: string, bytes: Uint8Array): Promise<boolean>
  put(name: string, bytes: Uint8Array): Promise<void>
  delete(name: string): Promise<void>
  lease(name: string): Lease
  firstPage(shelf: Shelf): Promise<Page>
  /** How many items the server has thrown out to make room. */
  evictions?(): Promise<number>
  /** Which of several servers holds a name. The others go on when it fails. */
  shardOf?(name: string, access: Access): string
  /** Grows while the answer to a call on this name is arriving. */
  bytesReceived(name: string, access: Access): number
  /** Drops the connection on which a call on this name hangs. */
  abandon(name: string, access: Access): void
  close(): void
}

/** A failure that the same call may not meet a moment later. */
export class Hiccup extends Error {}
