// MAS manifests become the engine's steps, its mode and the `openai` route.
import { type CacheOptions, cacheStep } from '../engine/cache.ts'
import type { Step } from '../engine/call.ts'
import { type Mode, reads, writes } from '../engine/modes.ts'
import { type Merged, mergeManifests } from '../mas/document.ts'
import { faultStep, rateOf } from '../mas/fault-inject.ts'
import type { MergedStep } from '../mas/merge.ts'
import { missLogStep } from '../mas/miss-log.ts'
import { providerOf, providerStep } from '../mas/provider.ts'
import type { CacheParams } from '../mas/schemas.ts'
import { type Access, accessOfBuiltIn, accessOfStep, isStrict } from '../mas/switches.ts'
import { pathFrom } from '../mas/workspace.ts'
import { pythonFloat } from '../recordings/mas-file/json-text.ts'
import { MasRecordings } from '../recordings/mas-file/mas-recordings.ts'
import { openRecordings } from '../recordings/open.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { Route, Routes } from '../upstream/routes.ts'
import { givenUpstreams } from './addresses.ts'
import { cacheOptions, modeWith, type Pipeline, type Places, withSwitches } from './pipeline-parts.ts'
import { DEFAULT_CACHE, DEFAULT_MAX_BODY, type Settings } from './settings.ts'

const merge = (settings: Settings): Merged => mergeManifests({ ...settings, cwd: process.cwd() })

const isCache = (step: MergedStep): boolean => step.middleware === 'llm_cache'

/** A mode that is set later, or for one request, can narrow what a cache does but not widen it. */
const limitedTo =
  ({ read, write }: Access): CacheOptions['modeOf'] =>
  ({ mode }) =>
    modeWith(read && reads(mode), write && writes(mode))

/** Our counterpart of MAS's built-in cache. */
async function openDefaultCache({ cache, namespace }: Settings, { workspace }: Merged): Promise<Recordings> {
  const file = workspace.env.MAS_LLM_CACHE?.trim()
  if (cache || !file) return openRecordings(cache ?? DEFAULT_CACHE, namespace)
  return new MasRecordings(pathFrom(workspace.cwd, file, workspace.env))
}

export async function openMasCache(settings: Settings): Promise<Recordings> {
  const merged = merge(settings)
  const step = merged.spec.interceptors.find(isCache)
  return step ? new MasRecordings(step.params.cache_path as string) : openDefaultCache(settings, merged)
}

export function masPlaces(settings: Settings): Places {
  const { workspace, spec } = merge(settings)
  const isDefault = spec.interceptors.length === 0 && !workspace.env.MAS_LLM_CACHE?.trim()
  return { anchor: workspace.anchor, cache: settings.cache ?? (isDefault ? DEFAULT_CACHE : undefined) }
}

/** Earlier versions of MAS put a line for each inner step before the preview. */
function prefixOf(inner: MergedStep[], { laterSpelling }: Merged): string {
  const line = (step: MergedStep): string =>
    isCache(step)
      ? '[llm_cache middleware]\n'
      : `[fault_inject middleware rate=${pythonFloat(rateOf(step.params))}]\n`
  return laterSpelling ? '' : inner.map(line).join('')
}

interface Surroundings {
  mode: Mode
  command: string | undefined
  /** The places that another cache writes to. */
  written: Set<string>
  defaultIsInside: boolean
}

/** For each step that the manifests list, ours. */
function listedSteps(
  settings: Settings,
  merged: Merged,
  { mode, command, written, defaultIsInside }: Surroundings,
): [Step[][], Recordings[]] {
  const { interceptors, proxy } = merged.spec
  const caches: Recordings[] = []
  const steps = interceptors.map((step, position) => {
    if (!isCache(step)) return [faultStep(step.params)]
    const params: CacheParams = step.params
    const inner = interceptors.slice(position + 1)
    const prefix = prefixOf(inner, merged)
    const { read, write } = accessOfStep(params)
    const recordings = new MasRecordings(params.cache_path as string, {
      prefix,
      leaf: merged.leaf,
      apiBase: proxy?.api_base ?? undefined,
      includePreview: params.include_preview,
      startAfresh: write && writes(mode) && !settings.readOnly && params.write_mode === 'replace',
      command,
    })
    caches.push(recordings)
    // Two writers of one file in one pipeline would each wait for the other's claim.
    const modeOf = limitedTo({ read, write: write && !written.has(recordings.location) })
    if (write) written.add(recordings.location)
    const min = params.replay_delay_min_s ?? 0
    const max = Math.max(min, params.replay_delay_max_s ?? 0)
    const options = cacheOptions(
      { ...settings, pace: settings.pace ?? (max > 0 ? { min, max } : undefined) },
      recordings,
    )
    const hasCacheInside = !isStrict(params) && (defaultIsInside || inner.some(isCache))
    const cache = cacheStep({ ...options, modeOf, hasCacheInside })
    const { miss_log_path: path } = params
    return path ? [missLogStep({ ...options, path, prefix }), cache] : [cache]
  })
  return [steps, caches]
}

function notesOn(settings: Settings, listed: MergedStep[], keepsDefault: boolean, mode: Mode): string[] {
  const switched = (settings.cacheRead ?? settings.cacheWrite) !== undefined
  return [
    !keepsDefault &&
      !listed.some(isCache) &&
      'Nothing is cached: as in MAS, a pipeline with any step turns the default cache off. ' +
        'Add an llm_cache step, or keep that cache with --cache or --mode.',
    !keepsDefault &&
      switched &&
      '--cache-read and --cache-write had no effect: they govern the default cache, which the pipeline replaces. ' +
        'Set allow_read or allow_write with --override.',
    mode === 'strict' &&
      (settings.mode ?? mode) !== mode &&
      `The mode is strict, not ${settings.mode}, because a manifest sets raise_on_miss. Change that with --override.`,
  ].filter((note) => note !== false)
}

export async function buildMasPipeline(
  settings: Settings,
  routes: Routes,
  command?: string,
): Promise<Pipeline> {
  const merged = merge(settings)
  const { interceptors: listed, runtime_engine, models } = merged.spec
  const builtIn = accessOfBuiltIn(runtime_engine?.cache, merged.workspace.env)
  const defaultMode = withSwitches(settings.mode ?? modeWith(builtIn.read, builtIn.write), settings)
  const raises = listed.some((step) => isCache(step) && isStrict(step.params))
  const mode = raises ? 'strict' : listed.length > 0 ? (settings.mode ?? 'read-write') : defaultMode
  const keepsDefault = listed.length === 0 || settings.cache !== undefined || settings.mode !== undefined

  const provider = providerOf(merged, routes.get('openai') as Route, {
    upstream: givenUpstreams(settings),
    strict: mode === 'strict',
  })
  routes.set(provider.route)

  const own = keepsDefault ? await openDefaultCache(settings, merged) : undefined
  const written = new Set(own && writes(defaultMode) ? [own.location] : [])
  // An unnamed default cache is not the one that a user of manifests means. Outside theirs, its hits would
  // stand in for their answers, and never reach their file.
  const defaultIsInside = keepsDefault && !settings.cache && listed.some(isCache)
  const [steps, files] = listedSteps(settings, merged, { mode, command, written, defaultIsInside })
  const caches = own ? (defaultIsInside ? [...files, own] : [own, ...files]) : files
  if (own) {
    const access = { read: reads(defaultMode), write: writes(defaultMode) }
    const modeOf = defaultMode === mode ? undefined : limitedTo(access)
    const position = defaultIsInside
      ? listed.findLastIndex(isCache) + 1
      : Math.max(0, listed.findIndex(isCache))
    const hasCacheInside = !defaultIsInside && files.length > 0
    steps.splice(position, 0, [cacheStep({ ...cacheOptions(settings, own), modeOf, hasCacheInside })])
  } else if (files.length === 0) {
    // A cache that is off still counts what is spent.
    const idle = await openRecordings(DEFAULT_CACHE)
    caches.push(idle)
    steps.push([cacheStep({ ...cacheOptions(settings, idle), modeOf: () => 'off' })])
  }
  steps.unshift([providerStep(provider, models, settings.maxBody ?? DEFAULT_MAX_BODY)])
  const notes = notesOn(settings, listed, keepsDefault, mode)
  return {
    steps: steps.flat(),
    mode,
    caches: caches as Pipeline['caches'],
    credentials: provider.credentials,
    notes,
  }
}
