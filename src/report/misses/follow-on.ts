// Once a call has missed, the rest of its conversation misses too. Only the first needs explaining.
import { isMiss, type LoggedCall } from '../log/calls.ts'
import type { RunLog } from '../log/runs.ts'

export interface FirstMiss {
  call: LoggedCall
  followers: number[]
}

/** A model listing is always fetched, which is no miss to the user. */
export function needsExplaining(call: LoggedCall): boolean {
  return isMiss(call) && (call.why !== 'not-read' || call.mode === 'record')
}

/** The misses that do not repeat or continue an earlier miss of the same run, in order. */
export function firstMisses(run: RunLog, isWanted: (call: LoggedCall) => boolean): FirstMiss[] {
  const firsts: FirstMiss[] = []
  const byKey = new Map<string, { first: FirstMiss; end: string | undefined }>()
  const byConversation = new Map<string, FirstMiss>()
  for (const call of run.calls()) {
    const scope = `${call.run} ${call.cache} `
    const repeated = call.key ? byKey.get(scope + call.key) : undefined
    if (call.kind === 'hit' && repeated) {
      // It is recorded now, so whatever goes on from it has a cause of its own.
      byKey.delete(scope + call.key)
      if (repeated.end) byConversation.delete(repeated.end)
    }
    if (!needsExplaining(call) || !isWanted(call)) continue
    const ends =
      (call.key ? run.request(call.key) : undefined)?.messages.map(({ digest }) => scope + digest) ?? []
    const end = ends.pop()
    const earlier =
      repeated?.first ?? byConversation.get(ends.findLast((each) => byConversation.has(each)) ?? '')
    const first = earlier?.call.mode === call.mode ? earlier : { call, followers: [] }
    if (first === earlier) first.followers.push(call.number)
    else firsts.push(first)
    if (call.key) byKey.set(scope + call.key, { first, end })
    // A refusal for a bad entry changes nothing in the requests after it.
    if (end && (call.kind === 'miss' || call.why === 'absent')) byConversation.set(end, first)
  }
  return firsts
}
