// From an entry to the answer that a hit gives.
import { setTimeout as sleep } from 'node:timers/promises'
import type { KeyedRequest } from '../key/request.ts'
import type { ResolvedValues } from '../key/values.ts'
import { framingOf, splitEvents } from '../protocols/events.ts'
import type { Protocol } from '../protocols/protocol.ts'
import { rebind } from '../protocols/rebinding.ts'
import { zeroUsage } from '../protocols/zero-usage.ts'
import { checksumOf, contentOf, type Entry } from '../recordings/entry.ts'
import type { Answer, Client } from '../upstream/exchange.ts'
import type { Call } from './call.ts'
import type { Ticket } from './draws.ts'
import { hungUp } from './refusals.ts'

/** A range is a delay in seconds, picked anew for each hit. */
export type Pace = 'instant' | 'recorded' | { min: number; max: number }

export interface ReplayOptions {
  usage: 'recorded' | 'zero'
  pace: Pace
}

export interface Hit {
  entry: Entry
  protocol: Protocol
  request: KeyedRequest
  ticket: Ticket
}

export function replay(call: Call, hit: Hit, { usage, pace }: ReplayOptions): Answer | Promise<Answer> {
  const { entry, ticket } = hit
  const headers: Answer['headers'] = {
    'content-type': entry.contentType || 'application/octet-stream',
    'x-reprise-recorded-at': entry.recordedAt,
    'x-reprise-latency-ms': `${entry.timing.totalMs}`,
  }
  const answer = { status: entry.status, headers, body: bodyOf(hit, call.run.values, usage) }
  if (pace !== 'instant') return paced(answer, hit, pace, call.client)
  ticket.spend()
  return answer
}

function bodyOf(
  { entry, protocol, request }: Hit,
  values: ResolvedValues,
  usage: ReplayOptions['usage'],
): string | Buffer {
  const { answer, bindings } = entry
  const content = contentOf(answer)
  if ('base64' in answer || (!bindings && usage !== 'zero')) return content
  const framing = framingOf(entry.contentType)
  const isUnedited = (): boolean => checksumOf(content) === entry.checksum
  const rebound = bindings
    ? rebind(protocol, { content, framing, bindings, isUnedited }, request, values)
    : content
  return usage === 'zero' ? zeroUsage(protocol, rebound.toString(), framing) : rebound
}

async function paced(
  answer: Answer & { body: string | Buffer },
  { entry, ticket }: Hit,
  pace: Exclude<Pace, 'instant'>,
  client: Client,
): Promise<Answer> {
  const stop = new AbortController()
  client.onGone(() => stop.abort())
  const started = performance.now()
  const until = async (ms: number): Promise<void> => {
    const left = started + ms - performance.now()
    if (left > 0) await sleep(Math.ceil(left), undefined, { signal: stop.signal }).catch(() => {})
    if (client.gone) throw hungUp()
  }

  const framing = framingOf(entry.contentType)
  const { firstByteMs, totalMs } = entry.timing
  if (pace !== 'recorded' || framing === 'whole') {
    await until(pace === 'recorded' ? totalMs : 1000 * (pace.min + Math.random() * (pace.max - pace.min)))
    ticket.spend()
    return answer
  }
  const events = splitEvents(answer.body.toString(), framing)
  async function* spread(): AsyncIterable<Uint8Array> {
    for (const [i, event] of events.entries()) {
      const isLast = i === events.length - 1
      await until(isLast ? totalMs : firstByteMs + ((totalMs - firstByteMs) * i) / (events.length - 1))
      if (isLast) ticket.spend()
      yield Buffer.from(event)
    }
  }
  await until(firstByteMs)
  return { ...answer, body: spread() }
}
