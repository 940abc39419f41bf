import { RepriseError } from '../errors.ts'
import type { KeyedRequest } from '../key/request.ts'
import type { Protocol } from '../protocols/protocol.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { Answer, Send, UpstreamRequest } from '../upstream/exchange.ts'
import type { Mode } from './modes.ts'
import type { Outcome } from './outcome.ts'
import type { Run } from './run.ts'

/** What a door hands to the engine. */
export interface DoorRequest extends UpstreamRequest {
  /** Left out for a call outside any run. */
  run?: Run | undefined
  /** For a door that does not speak HTTP. Otherwise the protocol follows from the path. */
  protocol?: Protocol | undefined
  /** For a door that has its own way to the provider. */
  send?: Send | undefined
}

/** A request on its way through the pipeline. A step that changes it passes on a copy. */
export interface Call extends DoorRequest {
  run: Run
  mode: Mode
  /** Shared by all copies. */
  trace: Trace
}

export type Next = (call: Call) => Promise<Answer>

/** One layer of the pipeline. It answers by itself, or asks the layers inside it with `next`. */
export type Step = (call: Call, next: Next) => Promise<Answer>

/** A user's step may be written without types. */
export function checkAnswer(answer: Answer | undefined): Answer {
  if (typeof answer?.status === 'number' && answer.headers && answer.body !== undefined) return answer
  throw new RepriseError(
    'reprise_step',
    'A pipeline step must return an answer: { status, headers, body }.',
    500,
  )
}

/** What the steps have found out about one call. */
export class Trace {
  /** The call came in strict, whatever a step has made of it since. */
  strict = false
  request: KeyedRequest | undefined
  recordings: Recordings | undefined
  outcome: Outcome | undefined
  /** Work that goes on after the answer's head is returned. The call is reported when it ends. */
  pending: Promise<unknown> | undefined

  /** With several caches in a pipeline, a hit in any of them counts, and a bypass only if none did more. */
  settle(outcome: Outcome): void {
    const isWeaker = outcome.kind === 'bypass' || (this.outcome?.kind === 'hit' && outcome.kind === 'miss')
    if (this.outcome && isWeaker) return
    this.outcome = outcome
  }

  waitFor(work: Promise<unknown>): void {
    this.pending = this.pending ? Promise.all([this.pending, work]) : work
  }
}
