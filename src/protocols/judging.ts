// The completeness rules that the JSON protocols have in common.
import { objectOf, stringOf } from './loose.ts'
import type { ParsedAnswer, Verdict } from './protocol.ts'

export const UNFINISHED = 'it ended before the model finished'

/** What is wrong with an answer whatever its protocol: no content, an event that is not JSON, or an error. */
export function commonProblem({ events }: ParsedAnswer): string | undefined {
  let empty = true
  for (const { name, payload, data } of events) {
    if (name === 'error' || objectOf(data).error) return 'it holds an error'
    if (payload === undefined || payload === '[DONE]') continue
    if (typeof data !== 'object' || data === null) return 'it holds something other than JSON objects'
    empty = false
  }
  return empty ? 'it is empty' : undefined
}

export interface FinishReasons {
  whole: readonly string[]
  refused: readonly string[]
}

/** Every choice needs a reason that is known to be good. */
export function judgeReasons(reasons: readonly unknown[], known: FinishReasons): Verdict {
  if (reasons.length === 0) return { problem: UNFINISHED }
  let refusal = false
  for (const each of reasons) {
    const reason = stringOf(each)
    if (!reason) return { problem: UNFINISHED }
    if (known.refused.includes(reason)) refusal = true
    else if (!known.whole.includes(reason))
      return { problem: `it stopped for the reason "${reason.slice(0, 40)}"` }
  }
  return { refusal }
}
