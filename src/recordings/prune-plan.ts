// Decides what a prune removes. It changes nothing in the cache.
import type { SurveyedFile } from './file-table.ts'
import { release, type Survey, unneededIn } from './survey.ts'

/** An entry goes only if every rule that is given lets it. With no rule, none goes. */
export interface PruneRules {
  /** The ids that some runs asked for, and when the first of those runs began. */
  unused?: { used: ReadonlySet<string>; since: number } | undefined
  recordedBefore?: number | undefined
  /** The oldest go until entries and shared files fit in this many bytes. */
  maxSize?: number | undefined
}

export interface PrunePlan {
  survey: Survey
  /** The oldest first, and of one key the latest draw first. */
  entries: SurveyedFile[]
  sharedFiles: number
  bytes: number
}

export function planPrune(survey: Survey, rules: PruneRules): PrunePlan {
  const entries: SurveyedFile[] = []
  let { bytes } = unneededIn(survey)
  const hasRule = Object.values(rules).some((rule) => rule !== undefined)
  for (const row of hasRule ? candidates(survey, rules) : []) {
    if (survey.bytes - bytes <= (rules.maxSize ?? -1)) break
    const entry = survey.entries.at(row)
    entries.push(entry)
    bytes += entry.size + release(entry.needs)
  }
  return { survey, entries, sharedFiles: unneededIn(survey).sharedFiles, bytes }
}

/** The rows that may go. A run reaches a draw only through those before it, so none is older than a later one. */
function candidates({ entries }: Survey, { unused, recordedBefore = Infinity }: PruneRules): Uint32Array {
  const before = Math.min(recordedBefore, unused?.since ?? Infinity)
  const newestAfter = new Map<string, number>()
  const times = new Float64Array(entries.length)
  const later = [...entries.where(({ draw }) => draw > 0)].sort((a, b) => b.draw - a.draw)
  for (const group of [later, entries.where(({ draw }) => draw === 0)]) {
    for (const { id, digest, draw, recordedAt, row } of group) {
      const mayGo = recordedAt < before && !unused?.used.has(id)
      const time = Math.max(mayGo ? recordedAt : Infinity, newestAfter.get(digest) ?? -Infinity)
      if (draw > 0) newestAfter.set(digest, time)
      times[row] = time
    }
  }
  const timeOf = (row: number): number => times[row] as number
  return new Uint32Array(entries.length)
    .map((_, row) => row)
    .filter((row) => timeOf(row) < Infinity)
    .sort((a, b) => timeOf(a) - timeOf(b) || entries.at(b).draw - entries.at(a).draw)
}
