import { RepriseError } from '../errors.ts'

/** The right to record one entry. It stays alive by itself until it is released or its process dies. */
export interface Claim {
  /** False once another process has taken it over. */
  held(): Promise<boolean>
  /** Never rejects: a claim that cannot be released goes stale. */
  release(): Promise<void>
}

export interface StoredItem {
  name: string
  size: number
  /** Milliseconds since the epoch, where the store keeps it. */
  modified?: number
}

/** `answers` are entries, `shared` the turns and tool lists that they refer to, `damaged` what was set aside. */
export type Shelf = 'answers' | 'shared' | 'damaged'

/**
 * Bytes by name. A name is `<shelf>/<64 hex digits>`, with `-<number>` after it for a later draw.
 * An outage rejects: it never reads as an absence. A reader sees a whole value or none.
 */
export interface Store {
  /** For messages, so without a password. */
  readonly location: string
  get(name: string): Promise<Uint8Array | undefined>
  has(name: string): Promise<boolean>
  /** Creates and never replaces: false if the name is taken. */
  add(name: string, bytes: Uint8Array): Promise<boolean>
  put(name: string, bytes: Uint8Array): Promise<void>
  /** Undefined while another holder lives. A dead holder's claim is taken over within seconds. */
  claim(name: string): Promise<Claim | undefined>
  /**
   * In no particular order, without holding all names in memory. Gives only names of ours.
   * A name may come twice if the store changes meanwhile.
   */
  list(shelf: Shelf): AsyncIterable<StoredItem>
  delete(name: string): Promise<void>
  close(): Promise<void>
  /** Whether it holds no answer, for a store in which a listing can take long to find one. False if unsure. */
  isEmpty?(): Promise<boolean>
  /** Something about the store that can explain misses, and was not said before. Never rejects. */
  warning?(): Promise<string | undefined>
}

export const CLAIM_HEARTBEAT_MS = 1000
export const CLAIM_STALE_MS = 5000

const NAME = /^(?:answers|shared|damaged)\/[0-9a-f]{64}(?:-[1-9]\d{0,8})?$/

export function isName(name: string): boolean {
  return NAME.test(name)
}

/** A name can come from a file's content, and is about to become a path. */
export function checkName(name: string): string {
  if (isName(name)) return name
  throw new RepriseError(
    'reprise_name',
    `${JSON.stringify(name.slice(0, 90))} is not the name of a stored item.`,
  )
}
