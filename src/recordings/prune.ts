// Carries out a prune's plan while others may be recording, in an order that is safe to stop at any point.
import { BriefClaims } from './brief-claims.ts'
import { entryId } from './entry.ts'
import type { SurveyedFile } from './file-table.ts'
import type { CacheFiles } from './files.ts'
import type { PrunePlan } from './prune-plan.ts'
import { retain, unneededIn } from './survey.ts'
import { sweepShared } from './sweep.ts'

export interface Pruned {
  entries: SurveyedFile[]
  sharedFiles: number
  bytes: number
}

export async function prune(
  files: CacheFiles,
  plan: PrunePlan,
  onProgress?: (done: number, total: number) => void,
): Promise<Pruned> {
  const claims = new BriefClaims(files)
  const sparedKeys = new Set<string>()
  let done = 0
  const step = (): void => onProgress?.(++done, plan.entries.length + plan.sharedFiles)
  const remove = async (entry: SurveyedFile): Promise<void> => {
    if (!sparedKeys.has(entry.digest) && (await removeIfUntouched(files, claims, entry))) {
      entry.recordedAt = NaN
    } else {
      sparedKeys.add(entry.digest)
      retain(entry.needs)
    }
    step()
  }
  try {
    for (const round of byDraw(plan.entries)) await files.visit(round, remove)
  } finally {
    claims.close()
  }
  // A MAS file drops them by itself.
  if (files.store) await sweepShared(files, files.store, plan.survey, step)

  const entries = plan.entries.filter(({ recordedAt }) => Number.isNaN(recordedAt))
  const { sharedFiles, bytes } = unneededIn(plan.survey)
  return { entries, sharedFiles, bytes: entries.reduce((sum, { size }) => sum + size, bytes) }
}

/** The latest draws first, so that no draw is ever left without those before it. */
function byDraw(entries: SurveyedFile[]): SurveyedFile[][] {
  const rounds = new Map<number, SurveyedFile[]>()
  for (const entry of entries) {
    const { draw } = entry
    if (!rounds.get(draw)?.push(entry)) rounds.set(draw, [entry])
  }
  return [...rounds].sort(([a], [b]) => b - a).map(([, round]) => round)
}

/** False if the entry or its next draw has been recorded since the survey, or is being recorded now. */
async function removeIfUntouched(
  files: CacheFiles,
  claims: BriefClaims,
  entry: SurveyedFile,
): Promise<boolean> {
  const { id, digest, draw, recordedAt } = entry
  const next = entryId(digest, draw + 1)
  const claim = await claims.claim(id)
  try {
    const nextClaim = claim && (await claims.claim(next))
    await nextClaim?.release()
    if (!nextClaim || (await files.entry(next))) return false
    const file = await files.entry(id)
    if (file && (file.kind !== 'ours' || Date.parse(file.entry.recordedAt) !== recordedAt)) return false
    await files.recordings.remove(id)
    return true
  } finally {
    await claim?.release()
  }
}
