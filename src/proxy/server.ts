import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { codeOf, messageOf, RepriseError, UsageError } from '../errors.ts'
import { answerError } from './exchange.ts'
import { checkLocal, isLoopback } from './guard.ts'
import type { Site } from './site.ts'

export interface ProxyOptions {
  host: string
  port: number
}

export interface Proxy {
  url: string
  /** Stops listening and cuts what is still open. */
  close(): Promise<void>
}

/** Longer than clients keep an idle connection, so that none sends on one that we are closing. */
const KEEP_ALIVE_MS = 620_000

export async function startProxy(site: Site, { host, port }: ProxyOptions): Promise<Proxy> {
  if (!isLoopback(host)) {
    throw new UsageError(`Anybody who reaches ${host} could read the cache. Give a token, or use 127.0.0.1.`)
  }
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    try {
      checkLocal(request.headers)
      // Clients that try a WebSocket first fall back to HTTP on this status.
      if (request.headers.upgrade?.toLowerCase() === 'websocket') {
        throw new RepriseError('reprise_websocket', 'WebSockets are not recorded. Use HTTP.', 426)
      }
      site.handle(request, response)
    } catch (error) {
      answerError(request, response, error as RepriseError)
    }
  })
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error)
    throw new UsageError(`Cannot listen on ${host}:${port}: ${cause}. Choose another with --port.`)
  }
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), 'close')
      server.closeAllConnections()
      await closed
    },
  }
}
