// A finished call as plain data, fit for a log: no credential, and nothing that keeps a request in memory.
import type { Mode } from '../../engine/modes.ts'
import type { BypassReason, CallReport, MissReason, NotStored, Outcome } from '../../engine/outcome.ts'
import { Tokenizer } from '../../key/tokens.ts'
import type { Usage } from '../../protocols/protocol.ts'

/** What consecutive calls tend to have in common, and a log therefore writes once for them. */
export interface CallContext {
  /** The id of the run inside the command, such as one test. Absent outside any run. */
  run?: string | undefined
  runName?: string | undefined
  mode: Mode
  method: string
  destination: string
  protocol?: string | undefined
  model?: string | undefined
  /** The location of the cache where it was looked up. */
  cache?: string | undefined
}

export interface CallResult {
  /** When it arrived, in milliseconds since the epoch. */
  at: number
  kind: Outcome['kind']
  key?: string | undefined
  draw?: number | undefined
  /** For a hit, as recorded. */
  usage?: Usage | undefined
  /** How long the provider took; for a hit, when it was recorded. */
  ms?: number | undefined
  /** A hit on an entry that MAS wrote. */
  foreign?: true | undefined
  why?: MissReason | BypassReason | undefined
  detail?: string | undefined
  cacheWasEmpty?: boolean | undefined
  /** The provider's. */
  status?: number | undefined
  answeredBy?: string | undefined
  notStored?: NotStored | undefined
  advice?: string | undefined
  /** The code of our own error, if the client got one. */
  error?: string | undefined
}

export interface LoggedCall extends CallContext, CallResult {
  /** From 1, in order of arrival. */
  number: number
}

export const OVER_BUDGET = 'reprise_max_cost'

export function isMiss({ kind }: CallResult): boolean {
  return kind === 'miss' || kind === 'refused'
}

/** By the protocol's name: nobody is billed for these, so they have no cost to be unknown. */
export function isFree(protocol: string | undefined): boolean {
  return /^tool$|-token-count$|-moderations$/.test(protocol ?? '')
}

export function wasStored({ kind, notStored }: CallResult): boolean {
  return kind === 'miss' && !notStored
}

export function sameContext(a: CallReport, b: CallReport): boolean {
  return (
    a.run === b.run &&
    a.destination === b.destination &&
    a.model === b.model &&
    a.mode === b.mode &&
    a.method === b.method &&
    a.protocol === b.protocol &&
    a.recordings === b.recordings
  )
}

export function contextOf(call: CallReport): CallContext {
  const { run, mode, method, destination, protocol, model, recordings } = call
  const tokenizer = run.tokenizer()
  const withoutCredentials = credentialRemover(tokenizer)
  return {
    run: run.parent && withoutCredentials(run.id),
    runName: run.name && tokenizer.text(run.name),
    mode,
    method,
    destination: withoutCredentials(destination),
    protocol,
    model: model && withoutCredentials(model).slice(0, 200),
    cache: recordings && withoutCredentials(recordings.location),
  }
}

export function resultOf({ startedAt: at, request, outcome, error, run }: CallReport): CallResult {
  const { kind } = outcome
  const key = request?.key
  if (kind === 'hit') {
    const { draw, usage, timing, foreign } = outcome
    return { at, kind, key, draw, usage, ms: timing.totalMs, foreign: foreign || undefined }
  }
  const safe = (text: string | undefined): string | undefined =>
    text && credentialRemover(run.tokenizer())(text).slice(0, 1000)
  if (kind === 'rejected') return { at, kind, key, error, detail: safe(outcome.message) }
  const { status, usage, timing, model, notStored, advice } = ('live' in outcome && outcome.live) || {}
  return {
    at,
    kind,
    key,
    ...('draw' in outcome && { draw: outcome.draw, cacheWasEmpty: outcome.cacheWasEmpty || undefined }),
    usage,
    ms: timing?.totalMs,
    why: outcome.why,
    detail: safe(outcome.detail),
    status,
    answeredBy: safe(model),
    notStored: notStored && { why: notStored.why, detail: safe(notStored.detail) },
    advice,
    error,
  }
}

const removers = new WeakMap<Tokenizer, Tokenizer>()

/** For a place that has to be found again, whose paths must therefore stay as they are. */
export function credentialRemover(tokenizer: Tokenizer): (text: string) => string {
  const remover = removers.get(tokenizer) ?? new Tokenizer({}, tokenizer.credentials)
  removers.set(tokenizer, remover)
  return (text) => remover.text(text)
}
