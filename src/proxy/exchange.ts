// Carries one HTTP request to the engine and its answer back. Every hit passes here, so it stays on bare node:http.
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import { type Engine, errorAnswer } from '../engine/engine.ts'
import { tooLarge } from '../engine/refusals.ts'
import type { Run } from '../engine/run.ts'
import type { RepriseError } from '../errors.ts'
import { Body } from '../key/body.ts'
import { protocolFor } from '../protocols/index.ts'
import { type Answer, Client, isWhole } from '../upstream/exchange.ts'
import type { Target } from '../upstream/routes.ts'

export function forward(
  request: IncomingMessage,
  response: ServerResponse,
  engine: Engine,
  { route, url, path }: Target,
  run: Run | undefined,
): void {
  const { headers } = request
  const method = request.method as string
  if (Number(headers['content-length']) > engine.maxBody)
    return answerError(request, response, tooLarge(engine.maxBody))
  const client = new Client()
  response.on('close', () => {
    if (!response.writableEnded) client.hangUp()
  })

  const chunks: Buffer[] = []
  let length = 0
  request.on('data', (chunk: Buffer) => {
    length += chunk.length
    // Once it is refused, the rest is read and dropped, so that the client gets to see the refusal.
    if (response.headersSent) chunks.length = 0
    else if (length <= engine.maxBody) chunks.push(chunk)
    else answerError(request, response, tooLarge(engine.maxBody))
  })
  request.on('end', () => {
    if (response.headersSent) return
    withOthers(() => {
      engine
        .handle({ method, url, path, route, headers, body: new Body(chunks), client, run })
        .then((answer) => respond(response, answer))
        .catch(() => cut(response, client))
    })
  })
}

const ready: (() => void)[] = []

/**
 * Starts together the requests that arrive in one turn of the event loop. They then pass each stage
 * one after another, which keeps the processor's caches warm.
 */
function withOthers(start: () => void): void {
  if (ready.push(start) > 1) return
  setImmediate(() => {
    for (const each of ready.splice(0)) each()
  })
}

export function answerError(request: IncomingMessage, response: ServerResponse, error: RepriseError): void {
  const path = (request.url as string).split('?')[0] as string
  void respond(response, errorAnswer(error, path, protocolFor(request.method as string, path)))
}

function respond(response: ServerResponse, { status, headers, body }: Answer): Promise<void> | undefined {
  if (!isWhole(body)) return stream(response.writeHead(status, headers as OutgoingHttpHeaders), body)
  headers['content-length'] = `${Buffer.byteLength(body)}`
  response.writeHead(status, headers as OutgoingHttpHeaders).end(body)
  return undefined
}

async function stream(response: ServerResponse, body: AsyncIterable<Uint8Array>): Promise<void> {
  // What is written in one turn of the event loop leaves in one packet.
  // The socket is corked, not the response: Node 24's loses its 'drain' event and its last bytes that way.
  const { socket } = response
  let flush: NodeJS.Immediate | undefined
  const gather = (): NodeJS.Immediate => {
    socket?.cork()
    return setImmediate(() => {
      flush = undefined
      socket?.uncork()
    })
  }
  flush = gather()
  response.flushHeaders()
  for await (const chunk of body) {
    if (response.destroyed) return
    flush ??= gather()
    if (!response.write(chunk)) await drained(response)
  }
  clearImmediate(flush)
  // This uncorks it.
  response.end()
}

function drained(response: ServerResponse): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      response.off('drain', done).off('close', done)
      resolve()
    }
    response.on('drain', done).on('close', done)
  })
}

/** What was written still arrives, and then the message lacks its end, which makes every SDK throw. */
function cut(response: ServerResponse, client: Client): void {
  // After any gathered bytes have been let go.
  setImmediate(() => response.socket?.destroySoon())
  client.hangUp()
}
