// One request and its answer, in the terms that doors, pipeline steps and providers share.
import type { RepriseError } from '../errors.ts'
import type { Headers } from '../key/address.ts'
import { asBuffer, type Body } from '../key/body.ts'
import type { Route } from './routes.ts'

/** Whoever waits for an answer. An `AbortController` per request would slow a hit by a third. */
export class Client {
  gone = false
  private listeners: (() => void)[] | undefined

  onGone(listener: () => void): void {
    if (this.gone) listener()
    else (this.listeners ??= []).push(listener)
  }

  /** For a door to call when its client leaves before the answer's end. */
  hangUp(): void {
    if (this.gone) return
    this.gone = true
    for (const listener of this.listeners ?? []) listener()
  }
}

export interface UpstreamRequest {
  method: string
  /** The provider's address, with any query and no user info. */
  url: string
  /** `url`'s path. */
  path: string
  route?: Route | undefined
  headers: Headers
  /** The client's own bytes, compressed if it sent them so. */
  body: Body
  client: Client
}

export interface Answer {
  status: number
  headers: Headers
  /** Decoded. A stream that throws is a cut, which must reach the client as one. */
  body: string | Uint8Array | AsyncIterable<Uint8Array>
  /** Set when the answer is our own error, for doors that throw rather than speak HTTP. */
  error?: RepriseError
}

export type Send = (request: UpstreamRequest) => Promise<Answer>

export function isWhole(body: Answer['body']): body is string | Uint8Array {
  return typeof body === 'string' || body instanceof Uint8Array
}

export function chunksOf(body: Answer['body']): AsyncIterable<Uint8Array> | Iterable<Uint8Array> {
  return isWhole(body) ? [typeof body === 'string' ? Buffer.from(body) : asBuffer(body)] : body
}
