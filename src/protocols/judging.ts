// The completeness rules that the JSON protocols have in common.
import { type Loose, objectOf, stringOf } from './loose.ts'
import type { ParsedAnswer, Usage, Verdict } from './protocol.ts'

export const UNFINISHED = 'it ended before the model finished'
export const HOLDS_ERROR = 'it holds an error'

/** JSON or HTML at the start of a line, outside any field of an event. */
const STRAY_LINE = /(?:^|[\r\n])[{[<]/
const CUT_FIELD = /(?:^|[\r\n])data:? ?[\r\n]*$/

/** What is wrong with an answer whatever its protocol: no content, an event that is not JSON, or an error. */
export function commonProblem({ events, framing }: ParsedAnswer): string | undefined {
  let empty = true
  for (const { name, text, payload, data } of events) {
    const { type, error } = objectOf(data)
    if (name === 'error' || type === 'error' || error) return HOLDS_ERROR
    if (framing === 'sse' && STRAY_LINE.test(text)) return 'it holds text that is not an event'
    if (payload === undefined || payload === '[DONE]') continue
    if (typeof data !== 'object' || data === null) return 'it holds something other than JSON objects'
    empty = false
  }
  if (empty) return 'it is empty'
  // OpenAI's SDK throws on a last line that was cut before its data.
  return framing === 'sse' && CUT_FIELD.test(events.at(-1)?.text ?? '') ? UNFINISHED : undefined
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

/** For an endpoint whose answer is one JSON object, with no reason for stopping. */
export function judgeResult(
  hasResult: (data: Loose) => boolean,
  usageIn?: (data: Loose) => Usage | undefined,
): (answer: ParsedAnswer) => Verdict {
  return (answer) => {
    const data = objectOf(answer.events[0]?.data)
    const problem = commonProblem(answer) ?? (hasResult(data) ? undefined : 'it holds no result')
    return { problem, usage: usageIn?.(data), model: stringOf(data.model) }
  }
}

export function hasItems(value: unknown): boolean {
  return Array.isArray(value) && value.length > 0
}
