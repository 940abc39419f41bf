import type { KeyedRequest } from '../key/request.ts'
import type { Usage } from '../protocols/protocol.ts'
import type { Timing } from '../recordings/entry.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { Mode } from './modes.ts'
import type { Run } from './run.ts'

export type MissReason =
  /** Nothing is recorded under this key. */
  | 'absent'
  /** Earlier draws of this key were taken, and this one is not recorded. */
  | 'draws-used-up'
  | 'expired'
  | 'damaged'
  | 'newer-format'
  | 'store-failed'
  /** Nothing was looked for: `record` mode, or a listing that is always fetched. */
  | 'not-read'

export type BypassReason =
  | 'off'
  | 'not-cacheable'
  /** The request changes state at the provider. */
  | 'stateful'
  /** A pipeline step outside the cache answered. */
  | 'step'

export type NotStoredReason =
  /** The mode does not write. */
  | 'mode'
  /** An error status, or no answer at all. */
  | 'failed'
  | 'incomplete'
  | 'hung-up'
  /** Stopped by a content filter, where there are no draws to let a retry past it. */
  | 'refusal'
  | 'credential'
  | 'too-large'
  | 'newer-format'
  | 'lost-claim'
  | 'store-failed'

export interface NotStored {
  why: NotStoredReason
  detail?: string | undefined
}

/** A call that went on towards the provider. */
export interface Live {
  /** Absent if no answer came. */
  status?: number | undefined
  usage?: Usage | undefined
  timing?: Timing | undefined
  /** The model that answered. */
  model?: string | undefined
  /** Absent if the answer was stored. */
  notStored?: NotStored | undefined
  /** What to do about a provider's error that replaying can cause. */
  advice?: string | undefined
}

export interface Miss {
  why: MissReason
  draw: number
  detail?: string | undefined
  /** Set on a process's first miss, if the cache held nothing. */
  cacheWasEmpty?: boolean | undefined
}

export type Outcome =
  | {
      kind: 'hit'
      draw: number
      usage: Usage | undefined
      timing: Timing
      foreign: boolean
      refusal: boolean
    }
  | ({ kind: 'miss'; live: Live } & Miss)
  /** Strict mode's answer to a miss, or to a call that is never cached. */
  | ({ kind: 'refused' } & (Miss | { why: 'not-cacheable' | 'stateful'; detail?: string | undefined }))
  | { kind: 'bypass'; why: BypassReason; detail?: string | undefined; live?: Live }
  /** Our own error, such as malformed JSON. */
  | { kind: 'rejected'; code: string; message: string }

/** Given to observers once for each call, when nothing more can happen to it. It holds no credential. */
export interface CallReport {
  run: Run
  /** Milliseconds since the epoch. */
  startedAt: number
  mode: Mode
  method: string
  destination: string
  protocol: string | undefined
  model: string | undefined
  request: KeyedRequest | undefined
  /** Where it was looked up. */
  recordings: Recordings | undefined
  outcome: Outcome
  /** The code of our own error, if the client got one. */
  error: string | undefined
}

/** Called on the request path, so each must return quickly, and none may throw. */
export interface Observer {
  runOpened?(run: Run): void
  call?(report: CallReport): void
  runClosed?(run: Run): void
}
