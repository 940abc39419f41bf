import { cacheStep } from '../engine/cache.ts'
import { UsageError } from '../errors.ts'
import { openRecordings } from '../recordings/open.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { Routes } from '../upstream/routes.ts'
import { cacheOptions, type Pipeline, type Places, withSwitches } from './pipeline-parts.ts'
import { DEFAULT_CACHE, type Settings } from './settings.ts'

/** MAS's files and variables are read only on request, so that an unrelated `config.yaml` changes nothing. */
function usesMas({ mas, infraRef, runtimeRef, override, anchor }: Settings): boolean {
  if (mas || infraRef?.length || runtimeRef?.length) return true
  if (!override?.length && !anchor) return false
  throw new UsageError(
    `${anchor ? '--anchor' : '--override'} is for MAS manifests. Add --infra-ref or --mas.`,
  )
}

/** May add to `routes`. `command` is the id that this process's runs share with those of others. */
export async function buildPipeline(settings: Settings, routes: Routes, command?: string): Promise<Pipeline> {
  if (usesMas(settings))
    return (await import('./mas-pipeline.ts')).buildMasPipeline(settings, routes, command)
  const recordings = await openCache(settings)
  const steps = [cacheStep(cacheOptions(settings, recordings))]
  const mode = withSwitches(settings.mode ?? 'read-write', settings)
  return { steps, mode, caches: [recordings], credentials: [], notes: [] }
}

/** The defaults that depend on the working directory, for a process that is to follow us from another. */
export async function placesOf(settings: Settings): Promise<Places> {
  if (usesMas(settings)) return (await import('./mas-pipeline.ts')).masPlaces(settings)
  return { cache: settings.cache ?? DEFAULT_CACHE }
}

/** The cache that a run with these settings would use first. */
export async function openCache(settings: Settings): Promise<Recordings> {
  if (!settings.cache && usesMas(settings)) return (await import('./mas-pipeline.ts')).openMasCache(settings)
  return openRecordings(settings.cache ?? DEFAULT_CACHE, settings.namespace)
}
