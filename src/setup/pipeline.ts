import { type CacheOptions, cacheStep } from '../engine/cache.ts'
import type { Step } from '../engine/call.ts'
import type { Mode } from '../engine/modes.ts'
import { openRecordings } from '../recordings/open.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { Routes } from '../upstream/routes.ts'
import { DEFAULT_CACHE, DEFAULT_MAX_BODY, type Settings } from './settings.ts'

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

/** May add to `routes`. */
export async function buildPipeline(settings: Settings, _routes: Routes): Promise<Pipeline> {
  const recordings = await openCache(settings)
  const steps = [cacheStep(cacheOptions(settings, recordings))]
  return { steps, mode: settings.mode ?? 'read-write', caches: [recordings], credentials: [], notes: [] }
}

export function openCache({ cache = DEFAULT_CACHE, namespace }: Settings): Promise<Recordings> {
  return openRecordings(cache, namespace)
}

export function cacheOptions(settings: Settings, recordings: Recordings): CacheOptions {
  const { usage = 'recorded', pace = 'instant', maxBody = DEFAULT_MAX_BODY, maxAge, warn } = settings
  return { recordings, usage, pace, maxBody, maxAgeMs: maxAge, warn }
}
