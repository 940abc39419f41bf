// The plain data that says why a call missed, or where two runs part.
import type { BypassReason, MissReason } from '../../engine/outcome.ts'
import type { LoggedCall } from '../log/calls.ts'

export type Cause =
  | 'date'
  | 'random-id'
  | 'timing'
  | 'path'
  | 'cache-directory'
  | 'order'
  | 'white-space'
  | 'model'
  | 'tools'
  | 'upstream'
  | 'header'
  | 'sample'
  | 'setting'
  | 'prompt'
  | 'file'
  | 'tool-output'
  | 'earlier-answer'
  | 'history'
  | 'new'
  | 'empty-cache'
  | Exclude<MissReason | BypassReason, 'absent' | 'off' | 'step'>
  | 'unknown'

export interface Diagnosis {
  cause: Cause
  /** A clause, such as "the model changed". */
  reason: string
  remedy: string
}

/** A stretch of a word-level diff. A `gap` stands for unchanged text that is left out. */
export interface Segment {
  kind: 'same' | 'removed' | 'added' | 'gap'
  text: string
}

/** One place where two requests differ. `removed` text is the nearest entry's, or the first run's. */
export interface Change {
  /** Such as `messages[0].content`, `model`, `destination` or `headers.anthropic-beta`. */
  path: string
  kind: 'changed' | 'added' | 'removed'
  /** Of the message that holds it. */
  role?: string | undefined
  cause: Cause
  segments: Segment[]
}

export interface Comparison {
  /** The first few. */
  changes: Change[]
  /** How many more there are. */
  moreChanges: number
}

export interface Explanation extends Diagnosis, Comparison {
  call: LoggedCall
  /** The start of the request's last message. */
  prompt?: string | undefined
  nearest?:
    | { id: string; recordedAt: string; run?: string | undefined; model?: string | undefined }
    | undefined
  /** The numbers of later misses that only follow from this one. */
  followers: number[]
  /** The numbers of other misses with the very same cause and change. */
  alike: number[]
  /** The cache has gained an answer to this request since. */
  recordedSince?: boolean | undefined
  /** Why the answer that an earlier run got to this very request was not stored. */
  notStoredEarlier?: string | undefined
  /** The search ran out of time, so a nearer entry may exist. */
  partial?: boolean | undefined
}
