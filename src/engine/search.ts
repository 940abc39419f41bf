// One call's search for its entry.
import { messageOf } from '../errors.ts'
import type { Protocol } from '../protocols/protocol.ts'
import { DamagedEntry, type Entry, NewerFormat } from '../recordings/entry.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { Call } from './call.ts'
import { SHARED_TICKET, type Ticket } from './draws.ts'
import type { Keyed } from './keying.ts'
import { type Mode, reads } from './modes.ts'
import type { Miss } from './outcome.ts'

export type Finding =
  | { kind: 'hit'; entry: Entry }
  /** `old` is an entry that is there but may not be served. */
  | ({ kind: 'miss'; old?: Entry } & Miss)

export class Search {
  readonly call: Call
  readonly protocol: Protocol
  readonly keyed: Keyed
  readonly mode: Mode
  readonly ticket: Ticket
  private readonly recordings: Recordings
  private readonly maxAgeMs: number | undefined
  /** When the entry that the first look found was recorded: null if there was none. */
  private firstSeen: string | null | undefined

  constructor(
    call: Call,
    protocol: Protocol,
    keyed: Keyed,
    mode: Mode,
    recordings: Recordings,
    maxAgeMs?: number,
  ) {
    this.call = call
    this.protocol = protocol
    this.keyed = keyed
    this.mode = mode
    this.recordings = recordings
    this.maxAgeMs = maxAgeMs
    const { draws } = call.run
    this.ticket =
      draws && protocol.repeats === 'draw' ? draws.take(keyed.request.key, recordings) : SHARED_TICKET
    if (this.hasDraws) call.client.onGone(() => this.ticket.release())
  }

  get hasDraws(): boolean {
    return this.ticket !== SHARED_TICKET
  }

  /** May be repeated, to see what another caller has recorded since. */
  async look(): Promise<Finding> {
    let refusal: Entry | undefined
    for (let { draw } = this.ticket; ; draw++) {
      let entry: Entry | undefined
      try {
        entry = await this.recordings.read(this.keyed, draw)
      } catch (error) {
        const why =
          error instanceof DamagedEntry
            ? 'damaged'
            : error instanceof NewerFormat
              ? 'newer-format'
              : undefined
        return { kind: 'miss', why: why ?? 'store-failed', draw, detail: messageOf(error) }
      }
      // With no draws, a filtered answer that a run recorded would meet every retry.
      if (entry?.refusal && !entry.foreign && !this.hasDraws) {
        refusal ??= entry
        continue
      }
      return this.judge(entry ?? (this.mode === 'strict' ? refusal : undefined), draw)
    }
  }

  private judge(entry: Entry | undefined, draw: number): Finding {
    const { run } = this.call
    if (this.firstSeen === undefined) this.firstSeen = entry?.recordedAt ?? null
    const isRead = reads(this.mode) && (this.protocol.repeats !== 'fresh' || this.mode === 'strict')
    if (!entry)
      return {
        kind: 'miss',
        why: !isRead ? 'not-read' : this.ticket.draw > 0 ? 'draws-used-up' : 'absent',
        draw,
      }

    const isJustRecorded = entry.recordedAt !== this.firstSeen
    const isOurCommands =
      this.mode === 'record' && entry.refreshed && run.parent && entry.command === run.command
    if (isJustRecorded || isOurCommands) return { kind: 'hit', entry }
    if (!isRead) return { kind: 'miss', why: 'not-read', draw, old: entry }
    if (this.maxAgeMs !== undefined && Date.now() - Date.parse(entry.recordedAt) > this.maxAgeMs) {
      return {
        kind: 'miss',
        why: 'expired',
        draw,
        old: entry,
        detail: `It was recorded at ${entry.recordedAt}.`,
      }
    }
    return { kind: 'hit', entry }
  }
}

export type Missed = Extract<Finding, { kind: 'miss' }>
