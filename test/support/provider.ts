import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { gate, listen } from './http.ts'
import { wires } from './wires/index.ts'
import { type Answer, completeAnswer, type Wire } from './wires/wire.ts'

export interface ProviderRequest {
  method: string
  /** With the query. */
  path: string
  headers: IncomingHttpHeaders
  bytes: Buffer
  /** The parsed body; undefined if it is not JSON. */
  json: any
  /** Resolves when the reply has ended or the caller has hung up. */
  closed: Promise<void>
}

/** A reply under the test's full control. */
export interface RawReply {
  status?: number
  /** The content type is JSON unless given. */
  headers?: Record<string, string>
  /** A list goes out chunk by chunk, and waits at each promise in it. */
  body: string | Uint8Array | Array<string | Uint8Array | Promise<unknown>>
  /** Break the connection after the last chunk. */
  cut?: boolean
}

export type Reply = Answer | RawReply
/** Replies in order, or a function. Where it gives none, the answer is one that was never given before. */
export type Script =
  Reply[] | ((request: ProviderRequest, index: number) => Reply | undefined | Promise<Reply | undefined>)

export type Provider = Awaited<ReturnType<typeof startProvider>>

/**
 * A stand-in provider on loopback. It speaks every format in `wires`, chosen by path.
 *
 * @example
 * const provider = await startProvider([{ status: 429, body: '{}' }, { text: 'Danube' }])
 */
export async function startProvider(script: Script = []) {
  const requests: ProviderRequest[] = []
  let arrival = gate()

  const server = createServer(async (incoming, response) => {
    const closed = new Promise<void>((resolve) => response.on('close', resolve))
    const bytes = await buffer(incoming).catch(() => undefined)
    if (!bytes) return
    const { method = '', url: path = '', headers } = incoming
    const request = { method, path, headers, bytes, json: parseOrUndefined(bytes), closed }
    const index = requests.push(request) - 1
    arrival.release()
    arrival = gate()
    const reply = (Array.isArray(script) ? script[index] : await script(request, index)) ?? {}
    await write(response, 'body' in reply ? reply : render(request, reply))
  })

  return {
    ...(await listen(server)),
    requests,
    /** Resolves once `count` requests have arrived. */
    async received(count: number) {
      while (requests.length < count) await arrival.passed
    },
  }
}

/** A whole unstreamed answer, as a raw reply to adjust. */
export function plainReply(wire: Wire, answer: Answer = {}) {
  return { body: JSON.stringify(wire.plain(completeAnswer(answer))) }
}

/** A whole streamed answer, one event per chunk, as a raw reply to adjust. */
export function streamReply(wire: Wire, answer: Answer = {}) {
  return { headers: { 'content-type': wire.streamType }, body: wire.events(completeAnswer(answer)) }
}

function render(request: ProviderRequest, answer: Answer): RawReply {
  const wire = wires.find((candidate) => candidate.serves(request.path.split('?')[0]!))
  if (!wire) return { status: 404, body: '{"error":{"message":"The stand-in has no such endpoint."}}' }
  return wire.wantsStream(request) ? streamReply(wire, answer) : plainReply(wire, answer)
}

async function write(response: ServerResponse, { status = 200, headers, body, cut }: RawReply) {
  response.statusCode = status
  for (const [name, value] of Object.entries({ 'content-type': 'application/json', ...headers })) {
    response.setHeader(name, value)
  }
  if (!Array.isArray(body) && !cut) return void response.end(body)
  for (const part of Array.isArray(body) ? body : [body]) {
    await (part instanceof Promise ? part : new Promise((flushed) => response.write(part, flushed)))
  }
  if (cut) response.destroy()
  else response.end()
}

function parseOrUndefined(bytes: Buffer) {
  try {
    return JSON.parse(bytes.toString())
  } catch {
    return undefined
  }
}
