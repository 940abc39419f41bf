// Decides what a prune removes. It changes nothing in the cache.
import { splitId } from './ids.ts'
import { release, type Survey, type SurveyedEntry } from './survey.ts'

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
  entries: SurveyedEntry[]
  sharedFiles: number
  bytes: number
}

export function planPrune(survey: Survey, rules: PruneRules): PrunePlan {
  const entries: SurveyedEntry[] = []
  let bytes = 0
  for (const { users, size } of survey.shared.values()) if (users === 0) bytes += size
  for (const entry of Object.values(rules).some((rule) => rule !== undefined)
    ? candidates(survey, rules)
    : []) {
    if (survey.bytes - bytes <= (rules.maxSize ?? -1)) break
    entries.push(entry)
    bytes += entry.size + release(entry.needs)
  }
  let sharedFiles = 0
  for (const { users, size } of survey.shared.values()) if (users === 0 && size > 0) sharedFiles++
  return { survey, entries, sharedFiles, bytes }
}

/** A run reaches a draw only through those before it, so each counts as no older than any after it. */
function candidates({ entries }: Survey, { unused, recordedBefore = Infinity }: PruneRules): SurveyedEntry[] {
  const before = Math.min(recordedBefore, unused?.since ?? Infinity)
  const newestAfter = new Map<string, number>()
  const found: { entry: SurveyedEntry; time: number }[] = []
  const drawOf = ({ id }: SurveyedEntry): number => splitId(id).draw
  const later = entries.filter(drawOf).sort((a, b) => drawOf(b) - drawOf(a))
  for (const entry of later.concat(entries.filter((each) => drawOf(each) === 0))) {
    const { key, draw } = splitId(entry.id)
    const mayGo = entry.recordedAt < before && !unused?.used.has(entry.id)
    const time = Math.max(mayGo ? entry.recordedAt : Infinity, newestAfter.get(key) ?? -Infinity)
    if (draw > 0) newestAfter.set(key, time)
    if (time < Infinity) found.push({ entry, time })
  }
  return found.sort((a, b) => a.time - b.time).map(({ entry }) => entry)
}
