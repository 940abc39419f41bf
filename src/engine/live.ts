// A call that goes to the provider: relayed to its client as it arrives, judged at its end, and offered for keeping.
import { messageOf } from '../errors.ts'
import { asBuffer } from '../key/body.ts'
import type { KeyedRequest } from '../key/request.ts'
import type { ParsedAnswer, Protocol, Verdict } from '../protocols/protocol.ts'
import type { Timing } from '../recordings/entry.ts'
import { type Answer, chunksOf } from '../upstream/exchange.ts'
import { type Call, checkAnswer, type Next } from './call.ts'
import type { Flight } from './flight.ts'
import { Gate, LARGEST_ANSWER, MOST_EVENTS, MOST_OBJECTS } from './gate.ts'
import { Outbox } from './outbox.ts'
import type { Live, NotStored } from './outcome.ts'
import { lostClaim } from './refusals.ts'
import { staggered } from './stagger.ts'

/** A whole, successful answer. */
export interface Candidate {
  answer: ParsedAnswer
  verdict: Verdict
  timing: Timing
}

export interface LiveCall {
  call: Call
  protocol: Protocol
  request: KeyedRequest | undefined
  flight: Flight
  /** Gives undefined if it stored the answer. Never rejects. */
  keep(candidate: Candidate): Promise<NotStored | undefined>
  /** Called once, whatever happens, before the client gets the ending. `whole` is whether that is a success. */
  finish(live: Live, whole: boolean): Promise<void> | void
}

/** How long a connection may stay open after its final event, in case a few more bytes belong to the answer. */
const FINAL_GRACE_MS = 500

export async function callLive(live: LiveCall, next: Next): Promise<Answer> {
  const { call, flight } = live
  const started = performance.now()
  let answer: Answer
  try {
    answer = checkAnswer(await next({ ...call, client: flight.audience }))
  } catch (error) {
    await live.finish({ notStored: failure(live, 'failed', messageOf(error)) }, false)
    // A step may have called the provider before it threw.
    flight.audience.hangUp()
    throw error
  }
  const outbox = new Outbox()
  call.client.onGone(() => outbox.abandon())
  // Hanging up at the end closes any answer that a step fetched and dropped.
  call.trace.waitFor(relay(live, answer, outbox, started).then(() => flight.audience.hangUp()))
  // With a length, a client could take the answer as ended before we let it end.
  const { 'content-length': _, ...headers } = answer.headers
  return { status: answer.status, headers, body: outbox }
}

async function relay(live: LiveCall, answer: Answer, outbox: Outbox, started: number): Promise<void> {
  const { flight } = live
  const gate = new Gate(live.protocol, String(answer.headers['content-type'] ?? ''))
  const elapsed = (): number => Math.round(performance.now() - started)
  let firstByteMs: number | undefined
  let totalMs: number | undefined
  let grace: NodeJS.Timeout | undefined
  let cut: unknown
  try {
    for await (const chunk of chunksOf(answer.body)) {
      totalMs = elapsed()
      firstByteMs ??= totalMs
      outbox.write(gate.take(asBuffer(chunk)))
      flight.closing = gate.ending !== undefined
      if (gate.ending === 'final') grace ??= setTimeout(() => flight.audience.hangUp(), FINAL_GRACE_MS)
      // Nothing is kept now, so the client's pace is the limit.
      if (gate.unreadable) await outbox.drained()
    }
  } catch (error) {
    if (gate.ending !== 'final') cut = error ?? new Error('the answer was cut')
  }
  clearTimeout(grace)

  const timing = { firstByteMs: firstByteMs ?? elapsed(), totalMs: totalMs ?? elapsed() }
  const result = await staggered(() => conclude(live, answer, gate, timing, cut)).catch(
    (error: unknown): Live => {
      return { status: answer.status, timing, notStored: { why: 'incomplete', detail: messageOf(error) } }
    },
  )
  const why = result.notStored?.why
  await live.finish(
    result,
    why !== 'failed' && why !== 'incomplete' && why !== 'hung-up' && why !== 'lost-claim',
  )
  // Its client would go on from an answer that no replay will give.
  if (why === 'lost-claim') return outbox.end(lostClaim())
  outbox.write(gate.withheld())
  outbox.end(cut)
}

async function conclude(
  live: LiveCall,
  sent: Answer,
  gate: Gate,
  timing: Timing,
  cut: unknown,
): Promise<Live> {
  const { protocol } = live
  const { status } = sent
  const answer = gate.collected()
  if (status !== 200) {
    const advice = protocol.advise?.(status, answer?.events[0]?.text ?? '')
    return { status, timing, advice, notStored: { why: 'failed', detail: `the status was ${status}` } }
  }
  const verdict = answer ? protocol.judge(answer, live.request) : {}
  const result = { status, timing, usage: verdict.usage, model: verdict.model }
  if (cut) return { ...result, notStored: failure(live, 'incomplete', 'the connection was cut') }
  if (gate.unreadable === 'too-large') {
    return {
      ...result,
      notStored: {
        why: 'too-large',
        detail: `it is over ${LARGEST_ANSWER / 2 ** 20} MiB, ${MOST_EVENTS / 1e6} million events or ${MOST_OBJECTS / 1e6} million JSON objects`,
      },
    }
  }
  const encoding = sent.headers['content-encoding'] ?? 'identity'
  const problem = encoding === 'identity' ? verdict.problem : 'its compression is not one that we can undo'
  if (!answer || problem)
    return { ...result, notStored: { why: 'incomplete', detail: problem ?? 'it is not UTF-8' } }
  return { ...result, notStored: await live.keep({ answer, verdict, timing }) }
}

function failure({ call, flight }: LiveCall, why: 'failed' | 'incomplete', detail: string): NotStored {
  return flight.audience.gone ? { why: 'hung-up' } : { why, detail: call.run.tokenizer().text(detail) }
}
