// From the arguments of `fetch` to what the engine takes. SDKs pass a string body, which needs no `Request`.
import type { Headers as HeaderRecord } from '../key/address.ts'
import { Body } from '../key/body.ts'
import { startsPair } from '../key/digest.ts'
import { type FetchInput, isRequest } from './input.ts'

export interface Sent {
  method: string
  headers: HeaderRecord
  body: Body
}

/** Reading stops soon after `maxBody`, for the engine to refuse. */
export function readRequest(input: FetchInput, init: RequestInit, maxBody: number): Sent | Promise<Sent> {
  const { method = 'GET', headers, body } = init
  if (isRequest(input) || (typeof body !== 'string' && body != null))
    return readAnyRequest(new Request(input, init), maxBody)
  const record = recordOf(headers)
  if (body != null) record['content-type'] ??= 'text/plain;charset=UTF-8'
  return { method: method.toUpperCase(), headers: record, body: body ? encoded(body) : new Body([]) }
}

async function readAnyRequest(request: Request, maxBody: number): Promise<Sent> {
  const chunks: Buffer[] = []
  let length = 0
  for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(Buffer.from(chunk))
    if ((length += chunk.length) > maxBody) break
  }
  return { method: request.method.toUpperCase(), headers: recordOf(request.headers), body: new Body(chunks) }
}

function recordOf(headers: RequestInit['headers'] = {}): HeaderRecord {
  const record: Record<string, string> = {}
  const pairs = Symbol.iterator in headers ? headers : Object.entries(headers)
  for (const [given, value] of pairs as Iterable<[string, unknown]>) {
    const name = given.toLowerCase()
    const text = String(value).trim()
    record[name] = Object.hasOwn(record, name) ? `${record[name]}, ${text}` : text
  }
  return record
}

const BLOCK_LENGTH = 16_384

/** The start of the last long body, in blocks. A conversation's next request starts with the same. */
let recentBlocks: { text: string; bytes: Buffer }[] = []

/** Comparing text is many times faster than encoding it. */
function encoded(body: string): Body {
  if (body.length < 2 * BLOCK_LENGTH) return Body.from(body)
  const blocks: typeof recentBlocks = []
  for (let start = 0; start < body.length; ) {
    let end = start + BLOCK_LENGTH
    if (startsPair(body, end - 1)) end++
    const text = body.slice(start, end)
    const recent = recentBlocks[blocks.length]
    // The new text is kept either way: an old slice would keep its whole body alive.
    blocks.push({ text, bytes: recent?.text === text ? recent.bytes : Buffer.from(text) })
    start = end
  }
  recentBlocks = blocks
  return new Body(blocks.map((block) => block.bytes))
}
