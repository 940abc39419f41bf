// Explains a run's misses, each against the nearest entry of the cache where it was looked up.
import { messageOf, UsageError } from '../../errors.ts'
import type { RequestRecord } from '../../key/request.ts'
import type { Environment } from '../../key/values.ts'
import type { Recordings } from '../../recordings/recordings.ts'
import { type IndexOptions, indexEntries } from '../entries/entry-index.ts'
import { promptOf } from '../entries/prompt.ts'
import { type LoggedCall, wasStored } from '../log/calls.ts'
import { type CacheChoice, RunCaches } from '../log/run-caches.ts'
import { entryIdOf, listRuns, type RunLog, readRunById } from '../log/runs.ts'
import { WHY_UNREPLAYABLE } from '../report.ts'
import { diagnoseDifferences, diagnoseOutcome, diagnosis, inPlaceOfRecording } from './causes.ts'
import type { Diagnosis, Explanation } from './explanation.ts'
import { type FirstMiss, firstMisses, needsExplaining } from './follow-on.ts'
import { areUnrelated, NearestSearch } from './nearest.ts'

export interface ExplainOptions extends CacheChoice, Pick<IndexOptions, 'onProgress'> {
  env?: Environment | undefined
  /** Leaves out the misses that went to the provider. */
  only?: 'refused' | undefined
  /** How many first misses to explain. Refused ones go before others. */
  limit?: number | undefined
  onExplained?: ((done: number, total: number) => void) | undefined
  /** How long to spend on reading entries that the index lacks. */
  withinMs?: number | undefined
}

export const DEFAULT_LIMIT = 100
const PROMPT_LENGTH = 60
const EARLIER_RUNS = 10
const LARGEST_EARLIER_RUN = 5000

/** One explanation for each cause and change, in the order of their first calls. */
export async function explainRun(run: RunLog, options: ExplainOptions = {}): Promise<Explanation[]> {
  const { only, limit = DEFAULT_LIMIT, cache } = options
  // They describe the cache as it was where the run happened.
  const given = (cache ? undefined : run.file?.explanations) ?? []
  const covered = new Set(
    given.flatMap(({ call, alike, followers }) => [call.number, ...alike, ...followers]),
  )
  const firsts = firstMisses(run, (call) => (!only || call.kind === only) && !covered.has(call.number))
  const chosen = firsts.sort(byInterest).slice(0, limit).sort(byNumber)
  const explainer = new Explainer(run, options)
  const groups = new Map<string, Explanation>()
  try {
    for (const [done, { call, followers }] of chosen.entries()) {
      options.onExplained?.(done, chosen.length)
      const explanation = await explainer.explain(call, false)
      const signature = signatureOf(explanation)
      const group = groups.get(signature) ?? explanation
      groups.set(signature, group)
      if (group !== explanation) group.alike.push(call.number)
      group.followers = group.followers.concat(followers)
    }
  } finally {
    await explainer.close()
  }
  return [...given, ...groups.values()].sort(byNumber)
}

/** Explains one miss by itself, even if it follows from another, and with nothing left out of the diffs. */
export async function explainCall(
  run: RunLog,
  number: number,
  options: ExplainOptions = {},
): Promise<Explanation> {
  const call = run.calls().find((each) => each.number === number)
  if (!call) throw new UsageError(`The log of run ${run.id} has no call ${number}.`)
  if (!needsExplaining(call))
    throw new UsageError(
      `Call ${number} did not miss: it was a ${call.kind === 'hit' ? 'hit' : 'call that is not looked up'}.`,
    )
  const explainer = new Explainer(run, options)
  const explanation = await explainer.explain(call, true).finally(() => explainer.close())
  const followers = firstMisses(run, () => true).find((first) => first.call === call)?.followers ?? []
  const given = run.file?.explanations.find(
    (each) => each.call.number === number || each.alike.includes(number),
  )
  // Without the run's cache, what the report says is all there is.
  if (given && !options.cache && given.nearest?.id !== explanation.nearest?.id) {
    const { prompt } = explanation
    if (given.call.number === number || !explanation.nearest)
      return { ...given, call, prompt, followers, alike: [] }
  }
  return { ...explanation, followers }
}

function byNumber(a: FirstMiss, b: FirstMiss): number {
  return a.call.number - b.call.number
}

/** A server's log is long, and its latest misses are the ones that somebody is asking about. */
function byInterest({ call: a }: FirstMiss, { call: b }: FirstMiss): number {
  const rank = ({ run, number }: LoggedCall): number => (run ? number : -number)
  return Number(b.kind === 'refused') - Number(a.kind === 'refused') || rank(a) - rank(b)
}

function signatureOf(explanation: Explanation): string {
  const { call, cause, reason, remedy, changes, moreChanges, notStoredEarlier } = explanation
  const edits = changes.map(({ path, segments }) => [
    path,
    segments.filter(({ kind }) => kind === 'removed' || kind === 'added'),
  ])
  const isOwn = cause === 'draws-used-up' || (cause === 'new' && call.kind === 'refused')
  const place = cause === 'not-cacheable' ? call.destination : call.cache
  return JSON.stringify([
    call.kind,
    reason,
    remedy,
    place,
    edits,
    moreChanges,
    notStoredEarlier,
    isOwn && call.key,
  ])
}

/** What came of recording the request. Undefined if nobody has tried. */
function recordingOf({ call, recordedSince }: Explanation): string | undefined {
  if (wasStored(call)) return 'This run recorded the answer, so the same request now hits.'
  if (recordedSince) return ''
  const why = call.kind === 'miss' ? call.notStored?.why : undefined
  return why && why !== 'mode' ? `This run could not record it: ${WHY_UNREPLAYABLE[why] ?? why}.` : undefined
}

async function describeEntry(recordings: Recordings, id: string): Promise<Explanation['nearest']> {
  const entry = await recordings.entry(id)
  return entry && { id, recordedAt: entry.recordedAt, model: entry.model, run: entry.run }
}

class Explainer {
  private readonly run: RunLog
  private readonly options: ExplainOptions
  private readonly caches: RunCaches
  private readonly searches = new Map<Recordings, Promise<NearestSearch>>()
  /** By entry, the number of the call that recorded it in this run. */
  private readonly recordedBy = new Map<string | undefined, number>()
  private unstored: Map<string | undefined, LoggedCall> | undefined

  constructor(run: RunLog, options: ExplainOptions) {
    this.run = run
    this.options = options
    this.caches = new RunCaches(run, options)
    for (const call of run.calls()) if (wasStored(call)) this.recordedBy.set(entryIdOf(call), call.number)
  }

  close(): Promise<void> {
    return this.caches.close()
  }

  async explain(call: LoggedCall, uncut: boolean): Promise<Explanation> {
    const found = await this.diagnose(call, uncut)
    const tried = recordingOf(found)
    return tried === undefined ? found : { ...found, remedy: inPlaceOfRecording(found, tried) }
  }

  private async diagnose(call: LoggedCall, uncut: boolean): Promise<Explanation> {
    const sent = await this.caches.requestOf(call).catch(() => undefined)
    const prompt = sent && promptOf(sent, PROMPT_LENGTH)
    const base = { call, prompt, changes: [], moreChanges: 0, followers: [], alike: [] }
    const known = diagnoseOutcome(call)
    if (known) return { ...known, ...base, nearest: await this.ownEntry(call) }
    if (!sent) return { ...diagnosis('unknown', 'the log no longer holds it'), ...base }
    const found = await this.compare(call, sent, uncut).catch((error: unknown) =>
      diagnosis('unknown', messageOf(error)),
    )
    return { ...base, ...found, notStoredEarlier: this.notStoredEarlier(call) }
  }

  private async compare(
    call: LoggedCall,
    sent: RequestRecord,
    uncut: boolean,
  ): Promise<Partial<Explanation> & Diagnosis> {
    const recordings = await this.caches.of(call)
    if (!recordings) return diagnosis('unknown', `${call.cache} cannot be opened from here`)
    const search = await this.searchIn(recordings)
    const nearest = await search.find(sent, call)
    const recordedSince = (!wasStored(call) && search.has(entryIdOf(call))) || undefined
    const facts = { recordedSince, partial: search.partial || undefined }
    const isUnrelated = nearest && areUnrelated(sent, nearest.differences)
    if (search.isEmpty && this.run.file && recordings.location !== call.cache)
      return diagnosis('unknown', `${call.cache} is not on this machine`)
    if (!nearest || (isUnrelated && !uncut)) {
      const wasEmpty = this.run.totals.emptyCache === call.cache || !search.heldAnyFor(call)
      return { ...(wasEmpty ? diagnosis('empty-cache', recordings.location) : diagnosis('new')), ...facts }
    }
    const { entry, request, differences } = nearest
    return {
      ...diagnoseDifferences(differences, { cache: call.cache, uncut }),
      ...(isUnrelated && diagnosis('new')),
      ...(request.missing.length > 0 &&
        diagnosis('unknown', 'the nearest entry has lost earlier turns, as `reprise verify` shows')),
      ...facts,
      nearest: await describeEntry(recordings, entry.id),
    }
  }

  private searchIn(recordings: Recordings): Promise<NearestSearch> {
    const { env, onProgress, withinMs = Infinity } = this.options
    const search =
      this.searches.get(recordings) ??
      indexEntries(recordings, {
        env,
        onProgress,
        onlySketches: true,
        deadline: performance.now() + withinMs,
      }).then((index) => new NearestSearch(recordings, index, this.recordedBy, this.caches.memo))
    this.searches.set(recordings, search)
    return search
  }

  /** The last draw that there was, or the entry that was too old, if it is still there. */
  private async ownEntry(call: LoggedCall): Promise<Explanation['nearest']> {
    const { why, draw = 0 } = call
    if (why !== 'draws-used-up' && (why !== 'expired' || wasStored(call))) return undefined
    const id = entryIdOf(why === 'expired' ? call : { ...call, draw: draw - 1 }) as string
    return this.caches
      .of(call)
      .then((recordings) => recordings && describeEntry(recordings, id))
      .catch(() => undefined)
  }

  private notStoredEarlier(call: LoggedCall): string | undefined {
    const { env } = this.options
    this.unstored ??= new Map(
      (this.run.file ? [] : listRuns({ env, limit: EARLIER_RUNS }))
        .filter(
          ({ totals }) => Object.keys(totals.unreplayable).length > 0 && totals.calls <= LARGEST_EARLIER_RUN,
        )
        .flatMap(({ id }) => readRunById(id, env).calls())
        .filter(({ kind, notStored }) => kind === 'miss' && notStored)
        .map((each) => [`${each.cache} ${each.key}`, each]),
    )
    const earlier = this.unstored.get(`${call.cache} ${call.key}`)
    if (!earlier?.notStored || earlier.at >= call.at) return undefined
    const { why, detail } = earlier.notStored
    return `${WHY_UNREPLAYABLE[why]}${detail ? ` (${detail})` : ''}`
  }
}
