// What a log's lines and a JSON report must hold. What does not is skipped like a torn line, or refused by name.
import { alike, aNumber, anObject, aText, type Check, listOf, mapOf, optional } from '../../fits.ts'
import { parseJson } from '../../key/json.ts'
import { aUsage } from '../../recordings/entry.ts'
import { areTotals } from '../costs/totals.ts'

const anyText = optional(aText)
const aTime: Check = (time) => aNumber(time) && !Number.isNaN(new Date(time as number).getTime())
const aJsonText: Check = (text) => {
  try {
    return aText(text) && parseJson(text as string) !== undefined
  } catch {
    return false
  }
}
const aCache = anObject({ location: aText, ...alike(anyText, 'namespace', 'url') })
const run = {
  ...alike(aText, 'name', 'mode'),
  caches: listOf(aCache),
  notes: listOf(aText),
  totals: areTotals,
  exitStatus: optional(aNumber),
}
const context = {
  ...alike(aText, 'mode', 'method', 'destination'),
  ...alike(anyText, 'run', 'runName', 'protocol', 'model', 'cache'),
}
const result = {
  at: aTime,
  kind: aText,
  ...alike(anyText, 'key', 'why', 'detail', 'answeredBy', 'advice', 'error'),
  ...alike(optional(aNumber), 'draw', 'ms', 'status'),
  usage: optional(aUsage),
  notStored: optional(anObject({ why: aText, detail: anyText })),
}
const aCall = anObject({ ...context, ...result, number: aNumber })
const aPart = anObject({ part: aText, text: optional(aJsonText), ...alike(anyText, 'sameAs', 'previous') })
const aHead = anObject({
  ...alike(aText, 'key', 'method', 'destination'),
  ...alike(anyText, 'sample', 'conversation', 'lastMessage'),
  part: (part) => part === undefined,
  headers: mapOf(aText),
  fields: listOf(anObject({ name: aText, text: optional(aJsonText), digest: anyText })),
})
const aChange = anObject({
  ...alike(aText, 'path', 'kind', 'cause'),
  role: anyText,
  segments: listOf(anObject(alike(aText, 'kind', 'text'))),
})
const anExplanation = anObject({
  ...alike(aText, 'cause', 'reason', 'remedy'),
  ...alike(anyText, 'prompt', 'notStoredEarlier'),
  ...alike(listOf(aNumber), 'followers', 'alike'),
  call: aCall,
  changes: listOf(aChange),
  moreChanges: aNumber,
  nearest: optional(anObject({ ...alike(aText, 'id', 'recordedAt'), ...alike(anyText, 'run', 'model') })),
})

export const isSummary = anObject({
  ...run,
  writer: aText,
  ...alike(aNumber, 'pid', 'charged'),
  ...alike(aTime, 'startedAt', 'updatedAt'),
})

export const IS_LINE = {
  calls: anObject({ writer: aText, context: anObject(context), calls: listOf(anObject(result)) }),
  requests: (line: unknown): boolean => aPart(line) || aHead(line),
}

export const isReport = anObject({
  explanations: optional(listOf(anExplanation)),
  log: anObject({
    summary: anObject({ ...run, ...alike(aText, 'id', 'state', 'startedAt', 'updatedAt') }),
    calls: listOf(aCall),
    requests: listOf(IS_LINE.requests),
  }),
})
