import { once } from 'node:events'
import { type IncomingHttpHeaders, type IncomingMessage, request, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { cleanUp } from './clean-up.ts'

/** A loopback address where nothing listens. */
export const CLOSED_URL = 'http://127.0.0.1:9'

export interface Call {
  path: string
  /** POST if there is a body, else GET. */
  method?: string
  headers?: Record<string, string>
  /** A string or bytes go as they are; anything else as JSON. */
  body?: any
}

export interface Received {
  status: number
  headers: IncomingHttpHeaders
  /** The `x-reprise` header: hit, miss or bypass. */
  outcome?: string
  /** The `x-reprise-key` header. */
  key?: string
  /** As sent: nothing is decompressed. */
  bytes: Buffer
  text: string
}

/** Sends a call and resolves once the headers are in. Destroy the result to hang up. */
export function open(baseUrl: string, { path, method, headers, body }: Call) {
  const payload = typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body)
  return new Promise<IncomingMessage>((resolve, reject) => {
    const options = {
      method: method ?? (payload === undefined ? 'GET' : 'POST'),
      headers: { ...(payload !== undefined && { 'content-type': 'application/json' }), ...headers },
      agent: false,
    }
    request(baseUrl + path, options, resolve)
      .on('error', reject)
      .end(payload)
  })
}

/** Sends a call and reads the whole answer. Rejects if the connection is cut. */
export async function send(baseUrl: string, call: Call): Promise<Received> {
  const response = await open(baseUrl, call)
  const bytes = await buffer(response)
  const { headers } = response
  return {
    status: response.statusCode!,
    headers,
    outcome: headers['x-reprise'] as string | undefined,
    key: headers['x-reprise-key'] as string | undefined,
    bytes,
    text: bytes.toString(),
  }
}

/** Puts a server on a free loopback port until `stop` or the end of the test. */
export async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const stop = () =>
    new Promise<void>((resolve) => {
      server.close(() => resolve())
      server.closeAllConnections()
    })
  cleanUp(stop)
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop }
}

/** A promise that the test resolves by hand, to hold a reply or wait for an event. */
export function gate() {
  let release!: () => void
  const passed = new Promise<void>((resolve) => {
    release = resolve
  })
  return { passed, release }
}
