// From what differs to the likely cause, and what to do about it.
import { basename } from 'node:path'
import type { Difference } from '../../key/difference.ts'
import type { LoggedCall } from '../log/calls.ts'
import { counted } from '../text/words.ts'
import { isDigestedFile } from './attachments.ts'
import type { Cause, Comparison, Diagnosis } from './explanation.ts'
import { DATE, PATH, RANDOM_ID, TIMING } from './patterns.ts'
import { sharedEnds, shorten, wordDiff } from './word-diff.ts'

const RECORD = 'run once with --mode read-write to record it'
const IF_MEANT = `If you meant the change, ${RECORD}.`
const WRAP_TOOL = 'or record the tool too, with cache.tool()'

const DIAGNOSES: Record<Cause, [reason: string, remedy: string, howToRecord?: string]> = {
  date: [
    'a date or time in the request changed',
    'Take it out of the prompt, or pin the clock for recording and replay alike: reprise run --clock 2027-01-02T09:00Z (for Node; faketime for other languages).',
  ],
  'random-id': [
    'an id in the request looks random',
    `Seed or fix it where it is made, or leave it out of the prompt; if a tool returns it, fix that ${WRAP_TOOL}.`,
  ],
  timing: [
    'a measured time in the request changed',
    `Have the tool leave timings out of its output, ${WRAP_TOOL}.`,
  ],
  path: [
    "a path outside the attempt's own directories changed",
    'Name the directory that moves with --workspace, REPRISE_HOME or REPRISE_TEMP, for recording and replay alike, or use a relative path.',
  ],
  'cache-directory': [
    "the cache directory shows in a tool's output, and recording changes it",
    'Keep the cache outside the directory that the program looks at (--cache ../recordings), or hide it from the tool. Then record again.',
  ],
  order: [
    'the same items came in another order',
    'Sort them where they are made: directory listings, sets and parallel results have no fixed order.',
  ],
  'white-space': [
    'only white space changed',
    `Check for converted line ends (git's core.autocrlf) or a formatter's pass.`,
    IF_MEANT,
  ],
  model: ['the model changed', 'Ask for the recorded model.', IF_MEANT],
  tools: [
    'the tool definitions changed',
    'Offer the same tools, from the same versions of their packages.',
    IF_MEANT,
  ],
  upstream: [
    'the request went to another upstream address',
    'Use the recorded address in --upstream or the base-URL variable; give a local server a fixed port.',
    IF_MEANT,
  ],
  header: [
    'a header that affects the answer changed',
    'An SDK upgrade can do this: pin its version.',
    IF_MEANT,
  ],
  sample: [
    'the sample label changed',
    'Give the recorded --sample.',
    `For a new independent sample, ${RECORD}.`,
  ],
  setting: [
    'a request parameter changed',
    'Send the recorded value; an SDK upgrade can change a default.',
    IF_MEANT,
  ],
  prompt: ['the prompt changed', 'Restore the text, or fix whatever makes it vary.', IF_MEANT],
  file: [
    'an image or another file in the request changed',
    'Send the same bytes: a screenshot, or a file that is made anew, can differ each time.',
    IF_MEANT,
  ],
  'tool-output': [
    "a tool's output changed",
    `Start each attempt from the same files and data, ${WRAP_TOOL}.`,
    IF_MEANT,
  ],
  'earlier-answer': [
    'an earlier answer in the conversation is a different one',
    'That answer was recorded again, edited or reworded by the program, which strands the turns after it.',
    `To go on from it, ${RECORD}.`,
  ],
  history: [
    'the conversation has other turns',
    'The program adds or drops a message, or goes on further than it did when it was recorded.',
    IF_MEANT,
  ],
  new: [
    'nothing like this request is recorded',
    'Check --cache and --namespace.',
    `If the request is new, ${RECORD}.`,
  ],
  'empty-cache': [
    'the cache held no recordings',
    'Check --cache and --namespace.',
    `If they are right, ${RECORD}.`,
  ],
  'draws-used-up': [
    'the draws ran out',
    'Inside a run, each repeat of a request gets its own answer. To give all repeats one answer, use --repeats share.',
    `For one more answer, ${RECORD}.`,
  ],
  expired: [
    'its entry is older than --max-age',
    'Raise or drop --max-age.',
    `For a fresh answer, ${RECORD}.`,
  ],
  damaged: [
    'its entry is damaged',
    'Version control may have it whole, and `reprise verify` finds any others.',
    `For a fresh answer, ${RECORD}.`,
  ],
  'newer-format': ['a newer release wrote its entry', 'Upgrade llm-reprise.'],
  'store-failed': [
    'the store could not be read',
    'Check that --cache names a store that is reachable and readable, then run again.',
  ],
  'not-read': ['record mode does not read the cache', 'Use --mode read-write to be served what is recorded.'],
  'not-cacheable': [
    'this kind of request is never recorded',
    'Strict mode is offline, so skip or stub this call in the program, or use --mode read.',
  ],
  stateful: [
    'the request changes state at the provider, so it is never recorded',
    'Send the whole conversation with each request, or use --mode read.',
  ],
  unknown: [
    'the request cannot be compared with the cache',
    'Name the cache with --cache, or run the program again.',
  ],
}

export function diagnosis(cause: Cause, detail?: string): Diagnosis {
  const [reason, ...sentences] = DIAGNOSES[cause]
  const remedy = sentences.join(' ')
  return { cause, reason: detail ? `${reason} (${detail.replace(/\.$/, '')})` : reason, remedy }
}

/** The remedy with `sentence` in place of its advice to record the request, where that has been tried. */
export function inPlaceOfRecording({ cause, remedy }: Diagnosis, sentence: string): string {
  const [, fix, howToRecord] = DIAGNOSES[cause]
  return howToRecord ? `${fix} ${sentence}`.trim() : remedy
}

/** Undefined for a request that is simply not recorded, whose cause only a comparison can tell. */
export function diagnoseOutcome({ why, detail, draw = 0 }: LoggedCall): Diagnosis | undefined {
  if (why === 'absent') return undefined
  if (why === 'draws-used-up')
    return diagnosis(
      why,
      `the request was sent ${draw + 1} times, and the cache had ${counted(draw, 'answer')} to it`,
    )
  if (why === 'damaged' || why === 'newer-format')
    return { ...diagnosis(why), ...(detail && { remedy: detail }) }
  if (why === 'expired') return diagnosis(why, detail?.replace(/^It/, 'it'))
  return diagnosis(why && Object.hasOwn(DIAGNOSES, why) ? (why as Cause) : 'unknown', detail)
}

const MOST_CHANGES = 3
const MOST_UNCUT_CHANGES = 50
const LONGEST_JUDGED = 200_000

/** The first difference names the cause: later ones tend to follow from it. `cache` is a location. */
export function diagnoseDifferences(
  differences: Difference[],
  { cache, uncut }: { cache?: string | undefined; uncut?: boolean | undefined },
): Diagnosis & Comparison {
  const changes = differences.slice(0, uncut ? MOST_UNCUT_CHANGES : MOST_CHANGES).map((difference) => {
    const { path, role, before, after } = difference
    const segments = wordDiff(before ?? '', after ?? '')
    const kind = before === undefined ? 'added' : after === undefined ? 'removed' : 'changed'
    return {
      path,
      kind,
      role,
      cause: causeOf(difference, cache),
      segments: uncut ? segments : shorten(segments),
    } as const
  })
  // Another model often brings other parameters with it.
  const isOtherModel = changes[0]?.cause !== 'upstream' && differences.some(({ path }) => path === 'model')
  const cause = isOtherModel ? 'model' : (changes[0]?.cause ?? 'unknown')
  const isToolsDate = cause === 'date' && changes[0]?.role === 'tool'
  return {
    ...diagnosis(cause),
    ...(isToolsDate && TOOLS_DATE),
    changes,
    moreChanges: differences.length - changes.length,
  }
}

/** Files' times do not follow a pinned clock. */
const TOOLS_DATE = {
  reason: "a date or time in a tool's output changed",
  remedy: `If it is a file's or a commit's time, give those fixed times (touch -d, GIT_COMMITTER_DATE). If it is the present, pin the clock with reprise run --clock or faketime. Or record the tool too, with cache.tool().`,
}

const PROMPT_FIELDS =
  /^(?:system|instructions|system_?instruction|input|prompt|contents?|query|documents|texts?)$/i

function causeOf(difference: Difference, cache: string | undefined): Cause {
  const { area, top, path, role, before, after, reordered } = difference
  if (top === 'destination') return modelless(before) === modelless(after) ? 'model' : 'upstream'
  if (area === 'address') return top === 'sample' ? 'sample' : top === 'method' ? 'upstream' : 'header'
  if (top === 'model') return 'model'
  if (reordered) return 'order'
  if (role === 'assistant' || role === 'model') return path === top ? 'history' : 'earlier-answer'
  if (isDigestedFile(before) && isDigestedFile(after)) return 'file'
  const varying =
    before !== undefined &&
    after !== undefined &&
    varyingText(before, after, role === 'tool' ? cache : undefined)
  if (varying) return varying
  if (area === 'message') return path === top ? 'history' : role === 'tool' ? 'tool-output' : 'prompt'
  return /^(?:tools|functions)$/.test(top) ? 'tools' : PROMPT_FIELDS.test(top) ? 'prompt' : 'setting'
}

/** Gemini and Azure name the model in the path. */
function modelless(destination = ''): string {
  return destination.replace(/\/(models|deployments)\/[^/:?]+/, '/$1/')
}

/** A path goes first, since a temporary one holds an id or a date. */
const VARYING: [Cause, RegExp][] = [
  ['path', PATH],
  ['date', DATE],
  ['timing', TIMING],
  ['random-id', RANDOM_ID],
]

function varyingText(before: string, after: string, cache: string | undefined): Cause | undefined {
  const [start, end] = sharedEnds(before, after)
  let [a, b] = [before.slice(start, before.length - end), after.slice(start, after.length - end)]
  if (a.length + b.length > LONGEST_JUDGED) return undefined
  if (a.replace(/\s+/g, '') === b.replace(/\s+/g, '')) return 'white-space'
  if (cache && showsCache(a, b, basename(cache.replace(/[\\/]namespaces[\\/][\w-]+$/, ''))))
    return 'cache-directory'
  if (sortedLines(before) === sortedLines(after)) return 'order'
  let first: Cause | undefined
  for (const [cause, pattern] of VARYING) {
    const [inA, inB] = [a.match(pattern) ?? [], b.match(pattern) ?? []]
    const changed = inA.flatMap((text, i) => (text === inB[i] ? [] : [[text, inB[i] ?? '']]))
    // Paths below an attempt value are inside the attempt.
    if (changed.every((pair) => pair.every((text) => text.startsWith('{{')))) continue
    first ??= cause
    ;[a, b] = [a.replace(pattern, mask), b.replace(pattern, mask)]
    if (a === b) return first
  }
  return undefined
}

function mask(match: string): string {
  return match && '\0'
}

function sortedLines(text: string): string {
  return text
    .split(/\n|\\n|, ?/)
    .sort()
    .join('\n')
}

function showsCache(a: string, b: string, name: string): boolean {
  const [first, second] = [a, b].map((text) => new Set(text.split(/[\s"',]+|\\n/))) as [
    Set<string>,
    Set<string>,
  ]
  return [...first, ...second].some(
    (word) =>
      first.has(word) !== second.has(word) &&
      (word.split(/[\\/:]/).includes(name) ||
        /\b(?:answers|shared)[\\/][0-9a-f]{2}[\\/][0-9a-f]{64}/.test(word)),
  )
}
