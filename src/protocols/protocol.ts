import type { Headers } from '../key/address.ts'
import type { Body } from '../key/body.ts'
import type { RequestFormat } from '../key/reader.ts'
import type { KeyedRequest } from '../key/request.ts'
import type { AnswerEvent, Framing } from './events.ts'

/** Member names and array indexes, from the root of an event's JSON. */
export type Path = readonly (string | number)[]

/** Tokens. `input` includes the cached ones, and `output` the reasoning ones. */
export interface Usage {
  input: number
  output: number
  cacheRead?: number | undefined
  cacheWrite?: number | undefined
  reasoning?: number | undefined
}

/** A 200 answer, split into events. An unstreamed answer is one event. */
export interface ParsedAnswer {
  framing: Framing
  contentType: string
  events: AnswerEvent[]
  /** An unstreamed answer that is not text. It then has one empty event. */
  binary?: Buffer | undefined
}

export interface Verdict {
  /** Why the answer is not whole and successful. Such an answer is never stored. */
  problem?: string | undefined
  /** Whole, but stopped by a content filter. */
  refusal?: boolean | undefined
  usage?: Usage | undefined
  /** The model that answered, where the answer names one. */
  model?: string | undefined
}

/** `arguments` is JSON text; `input` is a tool's input as plain text. */
export type PieceKind = 'text' | 'reasoning' | 'call-id' | 'call-name' | 'arguments' | 'input'

/**
 * Takes one piece of an answer. Pieces with the same `channel` and `kind` join into one string.
 * `path` locates the string in the event, and is left out when `text` does not stand there as one string.
 * After a piece that `ends` its string, the channel starts another.
 */
export type PieceSink = (channel: string, kind: PieceKind, text: unknown, path?: Path, ends?: boolean) => void

export interface Refusal {
  status: number
  code: string
  message: string
}

/** All that the engine knows about one wire format. */
export interface Protocol {
  /** Stored in entries. */
  name: string
  /** `path` has no query. */
  matches(method: string, path: string): boolean
  request: RequestFormat
  /**
   * What an identical request gets inside a run: the next `draw`, the `same` answer, or a `fresh` one
   * that is kept so that strict mode can answer.
   */
  repeats: 'draw' | 'same' | 'fresh'
  /** Restates a body that is not JSON as a JSON object, for the key. */
  restate?(body: Body, headers: Headers): Promise<Body>
  /** Why this request must reach the provider, if it changes state there. */
  stateful?(request: KeyedRequest): string | undefined
  /** Whether the model also reads earlier turns that the request names but does not spell out. */
  continues?(request: KeyedRequest): boolean
  /** The model, where the body's `model` member does not name it. */
  modelOf?(request: KeyedRequest): string | undefined

  judge(answer: ParsedAnswer, request: KeyedRequest | undefined): Verdict
  /** After a `closing` event a client may take the answer as done; nothing follows a `final` one. */
  ending?(event: AnswerEvent): 'closing' | 'final' | undefined
  /** Gives out the text and tool calls in one event's JSON. */
  pieces?(data: unknown, take: PieceSink): void
  /** Whether the string at this path is signed, encrypted or encoded, and so must never change. */
  sealed?(path: Path, data: unknown, events: readonly AnswerEvent[]): boolean
  /** Where an event holds its token counts. `*` is any index; those of a top-level array are left out. */
  usageAt?: readonly (readonly string[])[]

  /** One of our own errors, in the envelope that this protocol's clients read. */
  errorBody(refusal: Refusal): string
  /** Advice on a provider's error that replaying earlier turns can cause. */
  advise?(status: number, body: string): string | undefined
}

/** Read by OpenAI's and Anthropic's clients alike. */
export function commonErrorBody({ status, code, message }: Refusal): string {
  const type = status < 500 ? 'invalid_request_error' : 'api_error'
  return JSON.stringify({ type: 'error', error: { type, code, param: null, message } })
}

let wholeCalls = 0

/** Gives out a tool call that arrives in one piece. It may have no id or index to tell it from the next. */
export function takeWholeCall(take: PieceSink, id: unknown, name: unknown, input: unknown): void {
  const channel = `whole call ${wholeCalls++}`
  take(channel, 'call-id', id)
  take(channel, 'call-name', name)
  take(channel, 'arguments', JSON.stringify(input))
}
