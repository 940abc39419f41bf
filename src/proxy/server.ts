import { once } from 'node:events'
import { createServer, type RequestListener } from 'node:http'
import type { AddressInfo, Socket } from 'node:net'
import { codeOf, messageOf, RepriseError, UsageError } from '../errors.ts'
import { answerError } from './exchange.ts'
import { checkLocal, isLoopback } from './guard.ts'

/** What stands behind the port. `handle` throws a `RepriseError` to refuse a request. */
export interface Handler {
  handle: RequestListener
  /** It lets in only the holders of a token, wherever they are. */
  readonly checksTokens?: boolean
}

export interface ProxyOptions {
  host: string
  port: number
}

export interface Proxy {
  url: string
  /** Stops listening, and resolves when the last request has been answered. */
  drain(): Promise<void>
  /** Stops listening and cuts what is still open. */
  close(): Promise<void>
}

/** Longer than clients keep an idle connection, so that none sends on one that we are closing. */
const KEEP_ALIVE_MS = 620_000
const DRAIN_SWEEP_MS = 20
/** A fleet that starts at once overflows Node's 511, and each dropped connection then waits a second. */
const BACKLOG = 4096

export async function startProxy(handler: Handler, { host, port }: ProxyOptions): Promise<Proxy> {
  const { checksTokens } = handler
  if (!checksTokens && !isLoopback(host)) {
    const remedy = 'Give a token in REPRISE_TOKEN or --tokens, or use 127.0.0.1.'
    throw new UsageError(`Anybody who reaches ${host} could read the cache. ${remedy}`)
  }
  let isDraining = false
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    try {
      if (isDraining) response.shouldKeepAlive = false
      if (!checksTokens) checkLocal(request.headers)
      // Clients that try a WebSocket first fall back to HTTP on this status.
      if (request.headers.upgrade?.toLowerCase() === 'websocket') {
        throw new RepriseError('reprise_websocket', 'WebSockets are not recorded. Use HTTP.', 426)
      }
      handler.handle(request, response)
    } catch (error) {
      answerError(request, response, error as RepriseError)
    }
  })
  const sockets = new Set<Socket>()
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))))
  try {
    await once(server.listen(port, host, BACKLOG), 'listening')
  } catch (error) {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error)
    throw new UsageError(`Cannot listen on ${host}:${port}: ${cause}. Choose another with --port.`)
  }
  let closed: Promise<unknown> | undefined
  const stopListening = (): Promise<unknown> => (closed ??= once(server.close(), 'close'))
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async drain() {
      isDraining = true
      const sweep = setInterval(() => {
        server.closeIdleConnections()
        // Node takes a connection that was never used for a busy one.
        for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy()
      }, DRAIN_SWEEP_MS)
      await stopListening()
      clearInterval(sweep)
    },
    async close() {
      const stopped = stopListening()
      server.closeAllConnections()
      await stopped
    },
  }
}
