// Which of a cache's entries belong to a run, for the commands that remove or copy them.
import { UsageError } from '../../errors.ts'
import { entryId } from '../../recordings/entry.ts'
import type { CacheFiles } from '../../recordings/files.ts'
import { splitId } from '../../recordings/ids.ts'
import type { PruneRules } from '../../recordings/prune-plan.ts'
import { entriesUsed, entryIdOf, type RunLog, whyIncomplete } from './runs.ts'

/** How the run's log names this cache, if it does. */
function loggedLocation(run: RunLog, files: CacheFiles): string | undefined {
  return run.caches.find(({ location }) => files.isAt(location))?.location
}

/** A report from another machine names its own checkout, which counts as this one if all that it used is here. */
async function locationOf(run: RunLog, files: CacheFiles): Promise<string> {
  const logged = loggedLocation(run, files)
  if (logged) return logged
  for (const { location, url } of run.file ? run.caches : []) {
    if (url || files.location.includes('://')) continue
    const ids = idsUsed(run, location)
    let found = 0
    await files.visit(ids, async (id) => (await files.entry(id)) && found++)
    if (found > 0 && found === ids.size) return location
  }
  const theirs = run.caches.map(({ location }) => location).join(' and ')
  throw new UsageError(
    `The run ${run.id} used another cache, ${theirs}, and not ${files.location}. ` +
      'Give its --cache and --namespace, or name another run.',
  )
}

function idsUsed(run: RunLog, location: string | undefined): Set<string> {
  const { hit, stored } = entriesUsed(run, location)
  for (const call of run.calls()) if (call.foreign) hit.delete(entryIdOf(call) ?? '')
  return new Set([...hit, ...stored])
}

/** Refuses a run that may need more than its log names. */
export async function unusedRule(runs: RunLog[], files: CacheFiles): Promise<PruneRules['unused']> {
  const used = new Set<string>()
  for (const run of runs) {
    const location = await locationOf(run, files)
    // Also those that missed: a failed call in `record` mode leaves the older answer to be replayed.
    // And those logged under another cache: a call that passes through several is logged under one.
    const ids = run.calls().flatMap((call) => entryIdOf(call) ?? [])
    const reached = run.calls().some((call) => call.cache === location && entryIdOf(call))
    const flaw = whyIncomplete(run) ?? (reached ? undefined : 'none of its calls reached the cache')
    if (flaw) {
      throw new UsageError(
        `The run ${run.id} cannot tell which entries are unused, since ${flaw}. ` +
          'Nothing was removed. Name a run that went through to its end.',
      )
    }
    for (const id of ids) used.add(id)
  }
  return { used, since: Math.min(...runs.map(({ startedAt }) => Date.parse(startedAt))) }
}

/** The entries that a run recorded, less those that are gone or were recorded again after it. */
export async function recordedBy(run: RunLog, files: CacheFiles): Promise<string[]> {
  const ids: string[] = []
  await files.visit(entriesUsed(run, await locationOf(run, files)).stored, async (id) => {
    const file = await files.entry(id)
    if (file?.kind === 'ours' && Date.parse(file.entry.recordedAt) <= Date.parse(run.updatedAt)) ids.push(id)
  })
  return ids.sort()
}

/** What a replay of the run reads, the earlier draws included. The run may have used a copy of this cache. */
export async function neededBy(run: RunLog, files: CacheFiles): Promise<Set<string>> {
  const logged = run.calls().length
  if (logged < run.totals.calls) {
    throw new UsageError(
      `The log of the run ${run.id} holds only ${logged} of its ${run.totals.calls} calls. Copy the whole cache.`,
    )
  }
  const ids = idsUsed(run, loggedLocation(run, files))
  for (const id of ids) {
    const { key, draw } = splitId(id)
    const earlier = entryId(key, draw - 1)
    if (draw > 0 && !ids.has(earlier) && (await files.entry(earlier))) ids.add(earlier)
  }
  return ids
}
