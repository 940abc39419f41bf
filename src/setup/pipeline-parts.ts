// What the plain pipeline and the one from MAS manifests have in common.
import type { CacheOptions } from '../engine/cache.ts'
import type { Step } from '../engine/call.ts'
import { type Mode, reads, writes } from '../engine/modes.ts'
import type { Recordings } from '../recordings/recordings.ts'
import { DEFAULT_MAX_BODY, type Settings } from './settings.ts'

export interface Pipeline {
  /** The first is outermost. */
  steps: Step[]
  /** The mode that the engine starts in. */
  mode: Mode
  /** Every cache in the steps; the first is the one that commands and reports mean. */
  caches: [Recordings, ...Recordings[]]
  /** Further credentials that the configuration names. */
  credentials: string[]
  /** What the report should say about the configuration. */
  notes: string[]
}

export type Places = Pick<Settings, 'anchor' | 'cache'>

/** The user's steps go inside the configured ones, unless a function arranges them all. */
export function arranged(own: Settings['steps'], configured: Step[]): Step[] {
  return typeof own === 'function' ? [...own(configured)] : [...configured, ...(own ?? [])]
}

export function cacheOptions(settings: Settings, recordings: Recordings): CacheOptions {
  const {
    usage = 'recorded',
    pace = 'instant',
    maxBody = DEFAULT_MAX_BODY,
    maxAge,
    readOnly,
    warn,
  } = settings
  return { recordings, usage, pace, maxBody, maxAgeMs: maxAge, readOnly, warn }
}

export function modeWith(read: boolean, write: boolean): Mode {
  return read ? (write ? 'read-write' : 'read') : write ? 'record' : 'off'
}

/** `--cache-read`, `--cache-write` and their `--no-` forms, over a mode. Nothing loosens strict. */
export function withSwitches(mode: Mode, { cacheRead, cacheWrite }: Settings): Mode {
  return mode === 'strict' ? mode : modeWith(cacheRead ?? reads(mode), cacheWrite ?? writes(mode))
}
