// The cache as a pipeline step: decides whether a call is replayed, recorded, passed on or refused.
import type { Entry } from '../recordings/entry.ts'
import { isEmpty, type Recordings } from '../recordings/recordings.ts'
import type { Answer } from '../upstream/exchange.ts'
import type { Call, Next, Step } from './call.ts'
import { Flight } from './flight.ts'
import { noteReplayed, reboundLive, valuesAtProvider } from './kept-history.ts'
import { keyCall } from './keying.ts'
import { callLive, type LiveCall } from './live.ts'
import { type Mode, writes } from './modes.ts'
import type { Live, Miss, Outcome } from './outcome.ts'
import { Recorder, release, type Turn } from './recorder.ts'
import { refuse } from './refusals.ts'
import { type ReplayOptions, replay } from './replay.ts'
import { type Missed, Search } from './search.ts'

export interface CacheOptions extends ReplayOptions {
  recordings: Recordings
  maxBody: number
  maxAgeMs?: number | undefined
  /** This cache's mode for a call, where that is not the call's own. A strict call is strict regardless. */
  modeOf?(call: Call): Mode
  /** Nothing is written, whatever the mode. */
  readOnly?: boolean | undefined
  /** Another cache lies further in, so a strict call that misses here goes on to it. */
  hasCacheInside?: boolean
  /** Tells the user at once. */
  warn: (message: string) => void
}

export function cacheStep(options: CacheOptions): Step {
  const cache = new Cache(options)
  return (call, next) => cache.handle(call, next)
}

class Cache {
  private readonly options: CacheOptions
  private readonly recorder: Recorder
  private wasEmpty: Promise<boolean> | undefined

  constructor(options: CacheOptions) {
    this.options = options
    this.recorder = new Recorder(options.recordings)
  }

  async handle(call: Call, next: Next): Promise<Answer> {
    const { options } = this
    const { protocol, trace } = call
    const asked = call.mode === 'strict' || !options.modeOf ? call.mode : options.modeOf(call)
    const mode = options.readOnly && writes(asked) ? 'read' : asked
    if (!protocol) return this.bypass(call, next, mode, 'not-cacheable')

    const keying = keyCall(call, protocol, options.maxBody)
    // With the cache off, judging the request is the provider's business.
    const keyed = await (mode === 'off' ? keying.catch(() => undefined) : keying)
    trace.request = keyed?.request
    if (mode === 'off') return this.bypass(call, next, mode, 'off')
    if (!keyed)
      return this.bypass(call, next, mode, 'not-cacheable', 'its compression is not one that we can undo')
    const state = protocol.stateful?.(keyed.request)
    if (state) return this.bypass(call, next, mode, 'stateful', state)

    trace.recordings = options.recordings
    const search = new Search(call, protocol, keyed, mode, options.recordings, options.maxAgeMs)
    const found = await search.look()
    if (found.kind === 'hit') return this.hit(search, found.entry)
    try {
      return await this.miss(search, found, next)
    } catch (error) {
      search.ticket.release()
      if (call.client.gone)
        trace.outcome ??= { kind: 'miss', ...missOf(found), live: { notStored: { why: 'hung-up' } } }
      throw error
    }
  }

  private hit({ call, protocol, keyed, ticket }: Search, entry: Entry): Answer | Promise<Answer> {
    const { draw, usage, timing, foreign = false, refusal = false } = entry
    call.trace.settle({ kind: 'hit', draw, usage, timing, foreign, refusal })
    if (protocol.continues && entry.bindings?.values) noteReplayed(call.run, entry.bindings.values)
    return replay(call, { entry, protocol, request: keyed.request, ticket }, this.options)
  }

  private async miss(search: Search, missed: Missed, next: Next): Promise<Answer> {
    const { call, mode, ticket } = search
    const cacheWasEmpty = await this.noteMiss(missed)
    if (mode === 'strict') {
      const refusal = refuse(call, { kind: 'refused', ...missOf(missed), cacheWasEmpty })
      if (call.mode !== 'strict' || !this.options.hasCacheInside) throw refusal
      return next(call).finally(() => ticket.spend())
    }
    const turn = writes(mode)
      ? await this.recorder.takeTurn(search, missed)
      : ({ kind: 'turn', missed, flight: new Flight(call.client) } satisfies Turn)
    return turn.kind === 'hit' ? this.hit(search, turn.entry) : this.live(search, turn, cacheWasEmpty, next)
  }

  private async live(
    search: Search,
    turn: Turn,
    cacheWasEmpty: boolean | undefined,
    next: Next,
  ): Promise<Answer> {
    const { call, protocol, keyed, mode, ticket } = search
    const outcome = { kind: 'miss', ...missOf(turn.missed), cacheWasEmpty } as const
    call.trace.settle({ ...outcome, live: {} })
    const keep: LiveCall['keep'] = (candidate) =>
      writes(mode) && !this.isInexactReplay(call)
        ? this.recorder.keep(search, turn, candidate)
        : Promise.resolve({ why: 'mode' })
    const finish: LiveCall['finish'] = async (live, whole) => {
      if (whole) ticket.spend()
      else ticket.release()
      call.trace.settle({ ...outcome, live })
      await release(turn.claim)
      turn.flight.land()
      await this.noteLive(live)
    }
    const { request } = keyed
    const answer = await callLive({ call, protocol, request, flight: turn.flight, keep, finish }, next)
    const values = valuesAtProvider(call.run, protocol, request)
    return values ? reboundLive(answer, search, values) : answer
  }

  /** A cache further in has answered with something other than what the provider said to this request. */
  private isInexactReplay({ trace: { outcome } }: Call): boolean {
    return outcome?.kind === 'hit' && (outcome.foreign || this.options.usage === 'zero')
  }

  private bypass(
    call: Call,
    next: Next,
    mode: Mode,
    why: 'off' | 'not-cacheable' | 'stateful',
    detail?: string,
  ): Promise<Answer> {
    const { protocol, trace } = call
    if (mode === 'strict' && why !== 'off') throw refuse(call, { kind: 'refused', why, detail })
    const outcome: Outcome = { kind: 'bypass', why, detail }
    trace.settle(outcome)
    if (!protocol) return next(call)
    // Watched all the same, since it costs money.
    const keep: LiveCall['keep'] = () => Promise.resolve({ why: 'mode' })
    const finish: LiveCall['finish'] = (live) => void (outcome.live = live)
    return callLive(
      { call, protocol, request: trace.request, flight: new Flight(call.client), keep, finish },
      next,
    )
  }

  /** Gives, for the first miss only, whether the cache was empty. */
  private async noteMiss({ why, detail }: Missed): Promise<boolean | undefined> {
    const { recordings, warn } = this.options
    if (why === 'damaged' || why === 'newer-format') warn(detail as string)
    if (why === 'store-failed') warn(`The cache at ${recordings.location} cannot be read: ${detail}`)
    else void recordings.warning?.().then((text) => text && warn(text))
    if (this.wasEmpty || why === 'store-failed') return undefined
    return (this.wasEmpty = isEmpty(recordings).catch(() => false))
  }

  private async noteLive({ notStored, advice }: Live): Promise<void> {
    const { recordings, warn } = this.options
    if (advice) warn(advice)
    if (notStored?.why === 'store-failed') {
      const remedy = 'It will be paid for again until the store can be written.'
      warn(`An answer was delivered but NOT STORED in ${recordings.location}: ${notStored.detail}. ${remedy}`)
    } else if (notStored?.why === 'credential' || notStored?.why === 'too-large') {
      warn(`An answer was delivered but not stored, because ${notStored.detail ?? 'it holds a credential'}.`)
    } else if (!notStored && (await this.wasEmpty)) {
      this.wasEmpty = Promise.resolve(false)
      warn(
        `Started a cache at ${recordings.location}. Its entries hold whole prompts: read them before you share them.`,
      )
    }
  }
}

function missOf({ why, draw, detail }: Missed): Miss {
  return { why, draw, detail }
}
