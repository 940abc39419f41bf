// Carries out a prune's plan while others may be recording, in an order that is safe to stop at any point.
import { entryId } from './entry.ts'
import { type CacheFiles, visitAll } from './files.ts'
import { splitId } from './ids.ts'
import type { PrunePlan } from './prune-plan.ts'
import { retain, type SurveyedEntry } from './survey.ts'
import { sweepShared } from './sweep.ts'

export interface Pruned {
  entries: SurveyedEntry[]
  sharedFiles: number
  bytes: number
}

export async function prune(
  files: CacheFiles,
  plan: PrunePlan,
  onProgress?: (done: number, total: number) => void,
): Promise<Pruned> {
  const removed = new Set<SurveyedEntry>()
  const sparedKeys = new Set<string>()
  let done = 0
  const step = (): void => onProgress?.(++done, plan.entries.length + plan.sharedFiles)
  for (const round of byDraw(plan.entries)) {
    await visitAll(round, async (entry) => {
      const { key } = splitId(entry.id)
      if (!sparedKeys.has(key) && (await removeIfUntouched(files, entry))) {
        removed.add(entry)
      } else {
        sparedKeys.add(key)
        retain(entry.needs)
      }
      step()
    })
  }
  const { survey } = plan
  survey.entries = survey.entries.filter((entry) => !removed.has(entry))
  // A MAS file drops them by itself.
  if (files.store) await sweepShared(files, files.store, survey, step)

  const entries = plan.entries.filter((entry) => removed.has(entry))
  const shared = [...survey.shared.values()].filter(({ users, size }) => users === 0 && size > 0)
  const bytes = [...entries, ...shared].reduce((sum, { size }) => sum + size, 0)
  return { entries, sharedFiles: shared.length, bytes }
}

/** The latest draws first, so that no draw is ever left without those before it. */
function byDraw(entries: SurveyedEntry[]): SurveyedEntry[][] {
  const rounds = new Map<number, SurveyedEntry[]>()
  for (const entry of entries) {
    const { draw } = splitId(entry.id)
    if (!rounds.get(draw)?.push(entry)) rounds.set(draw, [entry])
  }
  return [...rounds].sort(([a], [b]) => b - a).map(([, round]) => round)
}

/** False if the entry or its next draw has been recorded since the survey, or is being recorded now. */
async function removeIfUntouched(files: CacheFiles, { id, recordedAt }: SurveyedEntry): Promise<boolean> {
  const { recordings } = files
  const { key, draw } = splitId(id)
  const next = entryId(key, draw + 1)
  const claim = await recordings.claim(id)
  try {
    const nextClaim = claim && (await recordings.claim(next))
    await nextClaim?.release()
    if (!nextClaim || (await files.entry(next))) return false
    const file = await files.entry(id)
    if (file && (file.kind !== 'ours' || Date.parse(file.entry.recordedAt) !== recordedAt)) return false
    await recordings.remove(id)
    return true
  } finally {
    await claim?.release()
  }
}
