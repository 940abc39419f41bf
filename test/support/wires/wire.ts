import type { Call } from '../http.ts'

export interface ToolCall {
  id: string
  name: string
  input: object
}

/** What a model says, in no provider's format. */
export interface Answer {
  /** With neither text nor tool calls, a text that was never given before. */
  text?: string
  /** Signed, where the format has signatures. */
  thinking?: string
  /** Of the thinking. One that was never given before, unless set. */
  signature?: string
  /** An empty id leaves it out, where the format allows that. */
  toolCalls?: Array<Omit<ToolCall, 'id'> & { id?: string }>
  usage?: { input: number; output: number }
  /** `stop` becomes the format's tool-use reason when there are tool calls. */
  finish?: 'stop' | 'length' | 'refusal'
  /** Members that no SDK knows, added to the answer's top level. */
  extra?: object
}

export interface WholeAnswer extends Required<Answer> {
  /** Unique in this test file. */
  serial: number
  toolCalls: ToolCall[]
}

export type Turn =
  | { role: 'user'; text: string }
  | { role: 'assistant'; text?: string; toolCalls?: ToolCall[] }
  | { role: 'tool'; call: ToolCall; text: string }

export interface RequestOptions {
  model?: string
  system?: string
  stream?: boolean
  apiKey?: string
  /** Added to the request's headers. */
  headers?: Record<string, string>
  /** Added to the body's top level. */
  extra?: object
}

/** One provider's format, from the provider's side and the client's. */
export interface Wire {
  name: string
  streamType: string
  /** A sample call. Its path starts with the built-in route's name. A string is one user turn. */
  request(turns: string | Turn[], options?: RequestOptions): Call & { headers: Record<string, string> }
  serves(pathname: string): boolean
  wantsStream(request: { path: string; json: any }): boolean
  plain(answer: WholeAnswer): object
  /** Framed events. Text and tool arguments are split by `fragments`. */
  events(answer: WholeAnswer): string[]
  /** A framed event that reports a failure inside a stream. */
  errorEvent(message: string): string
  /** The text of a plain or streamed answer. */
  textOf(body: string): string
  /** The message in this provider's error envelope. */
  errorMessageOf(body: string): string
}

let serial = 0

export function completeAnswer(answer: Answer): WholeAnswer {
  serial++
  return {
    serial,
    text: answer.text ?? (answer.toolCalls ? '' : `This is answer number ${serial} from the stand-in.`),
    thinking: answer.thinking ?? '',
    signature: answer.signature ?? Buffer.from(`signature of answer ${serial}`).toString('base64'),
    toolCalls: (answer.toolCalls ?? []).map((call, index) => ({ id: `call_${serial}_${index}`, ...call })),
    usage: answer.usage ?? { input: 120, output: 30 },
    finish: answer.finish ?? 'stop',
    extra: answer.extra ?? {},
  }
}

export function asTurns(turns: string | Turn[]): Turn[] {
  return typeof turns === 'string' ? [{ role: 'user', text: turns }] : turns
}

/** Pieces of seven characters, so that words, paths and JSON strings are split between events. */
export function fragments(text: string): string[] {
  return text.match(/.{1,7}/gsu) ?? []
}

/** The first of each list, then the second of each, and so on. */
export function interleave<Item>(lists: Item[][]): Item[] {
  const longest = Math.max(0, ...lists.map((list) => list.length))
  return Array.from({ length: longest }, (_, at) => lists.flatMap((list) => list.slice(at, at + 1))).flat()
}

export function sse(data: object, event?: string) {
  return `${event ? `event: ${event}\n` : ''}data: ${JSON.stringify(data)}\n\n`
}

/** The JSON payloads of an event stream. */
export function sseData(body: string): any[] {
  return [...body.matchAll(/^data: (\{.*)$/gm)].map((match) => JSON.parse(match[1]!))
}
