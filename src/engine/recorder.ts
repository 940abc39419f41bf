// Turns a miss into an entry, with one provider call for it among all requests, processes and machines.
import { setTimeout as sleep } from 'node:timers/promises'
import { messageOf } from '../errors.ts'
import { entryId } from '../recordings/entry.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { Claim } from '../stores/store.ts'
import { entryFor } from './entries.ts'
import { Flight } from './flight.ts'
import type { Candidate } from './live.ts'
import type { NotStored } from './outcome.ts'
import { hungUp } from './refusals.ts'
import type { Finding, Missed, Search } from './search.ts'

/** The right to call the provider for an entry. Without a claim, the store has failed. */
export interface Turn {
  kind: 'turn'
  missed: Missed
  flight: Flight
  claim?: Claim
}

const FIRST_POLL_MS = 5
const SLOWEST_POLL_MS = 200

export class Recorder {
  private readonly recordings: Recordings
  private readonly flights = new Map<string, Flight>()

  constructor(recordings: Recordings) {
    this.recordings = recordings
  }

  /** Waits until somebody else has recorded the entry, or it is this call's turn to. */
  async takeTurn(search: Search, first: Missed): Promise<Turn | Extract<Finding, { kind: 'hit' }>> {
    const { client } = search.call
    for (let found: Finding = first; ; found = await search.look()) {
      if (found.kind === 'hit') return found
      if (client.gone) throw hungUp()
      if (!isClaimable(found)) return { kind: 'turn', missed: found, flight: new Flight(client) }
      const id = entryId(search.keyed.request.key, found.draw)
      const ahead = this.flights.get(id)
      if (ahead) {
        ahead.join(client)
        await Promise.race([ahead.landed, new Promise<void>((resolve) => client.onGone(resolve))])
        if (client.gone) throw hungUp()
        continue
      }
      const flight = new Flight(client, () => this.flights.delete(id))
      this.flights.set(id, flight)
      const turn = await this.claim(search, found, id, flight)
      if (!turn?.claim) flight.land()
      if (turn) return turn
    }
  }

  /** Polls for all of this process's waiters. Undefined when there is nothing left to claim. */
  private async claim(search: Search, missed: Missed, id: string, flight: Flight): Promise<Turn | undefined> {
    for (let pause = FIRST_POLL_MS; !flight.audience.gone; pause = Math.min(pause * 1.5, SLOWEST_POLL_MS)) {
      let claim: Claim | undefined
      try {
        claim = await this.recordings.claim(id)
      } catch {
        // If the store is still failing when the answer is written, that is reported.
        return { kind: 'turn', missed, flight: new Flight(search.call.client) }
      }
      if (!claim) await sleep(pause)
      // Also with a claim in hand: its last holder may have finished since we looked.
      const found = await search.look()
      if (found.kind === 'hit' || !isClaimable(found) || found.draw !== missed.draw) {
        await release(claim)
        return undefined
      }
      if (claim) return { kind: 'turn', missed: found, flight, claim }
    }
    return undefined
  }

  /** Gives undefined once the answer is stored. */
  async keep(search: Search, { missed, claim }: Turn, candidate: Candidate): Promise<NotStored | undefined> {
    const { protocol, keyed } = search
    if (missed.why === 'newer-format') return { why: 'newer-format', detail: missed.detail }
    if (candidate.verdict.refusal && !search.hasDraws) return { why: 'refusal' }
    try {
      const entry = entryFor(candidate, search, missed.draw)
      if (!entry) return { why: 'credential' }
      // A listing is fetched on every run; rewriting it unchanged would only dirty a checkout.
      if (protocol.repeats === 'fresh' && entry.checksum === missed.old?.checksum) return undefined
      if (claim && !(await claim.held())) return { why: 'lost-claim' }
      const replace = missed.old !== undefined || missed.why === 'damaged' || search.mode === 'record'
      if (await this.recordings.write(entry, keyed.request, { replace, body: keyed.body })) return undefined
      return claim
        ? { why: 'lost-claim' }
        : { why: 'store-failed', detail: 'it could not be read or claimed in time' }
    } catch (error) {
      return { why: 'store-failed', detail: messageOf(error) }
    }
  }
}

/** A user's own store may reject here. The claim then goes stale. */
export async function release(claim: Claim | undefined): Promise<void> {
  try {
    await claim?.release()
  } catch {}
}

function isClaimable({ why }: Missed): boolean {
  return why !== 'store-failed' && why !== 'newer-format'
}
