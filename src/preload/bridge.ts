// Reads the HTTP that a client writes to a caught connection, and sends each request where it belongs.
import {
  createServer,
  type IncomingMessage,
  type RequestOptions,
  request,
  type ServerResponse,
} from 'node:http'
import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import type { Catcher } from './catcher.ts'

export interface Connection {
  catcher: Catcher
  origin: string
  socket: Duplex
  /** Opens the connection that the client asked for. */
  connect(this: void): Socket
}

/** The server never listens: it only parses. */
export function serve(connection: Connection): void {
  const server = createServer((incoming, response) => {
    // A connection belongs to the run that opened it, so it is not used again.
    response.setHeader('connection', 'close')
    answer(connection, incoming, response).catch(() => response.socket?.destroySoon())
  })
  // Without this listener a WebSocket's handshake is a request like any other, which strict mode refuses.
  if (!connection.catcher.options.strict)
    server.on('upgrade', (incoming, _socket, head) => passUpgrade(connection, incoming, head))
  server.emit('connection', connection.socket)
}

async function answer(
  connection: Connection,
  incoming: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { catcher, origin } = connection
  const { method, url: path } = incoming
  const { host, connection: _, ...headers } = incoming.headers
  const url = new URL(path as string, origin)
  // A whole URL in place of a path is a request to a forward proxy.
  const destination = catcher.destination(path?.startsWith('/') ? new URL(origin + path) : url)
  const left = new AbortController()
  response.on('close', () => response.writableEnded || left.abort())
  const { signal } = left

  if (destination === 'engine') {
    const body = method === 'GET' || method === 'HEAD' ? undefined : incoming
    const init = { method, headers: headers as Record<string, string>, body, duplex: 'half', signal } as const
    const sent = await catcher.options.fetch(url, init)
    return write(response.writeHead(sent.status, [...sent.headers].flat()), sent.body ?? [])
  }
  const way: RequestOptions = destination
    ? {
        host: destination.hostname,
        port: destination.port,
        path: destination.pathname + destination.search,
        headers,
        agent: false,
      }
    : { path, headers: { ...headers, host }, createConnection: () => connection.connect() }
  const sent = await new Promise<IncomingMessage>((resolve, reject) => {
    incoming.pipe(request({ ...way, method, signal }, resolve).on('error', reject))
  })
  return write(response.writeHead(sent.statusCode as number, { ...sent.headers, connection: 'close' }), sent)
}

async function write(response: ServerResponse, body: AsyncIterable<unknown> | never[]): Promise<void> {
  response.flushHeaders()
  for await (const chunk of body) await new Promise((written) => response.write(chunk, written))
  response.end()
}

function passUpgrade({ socket, connect }: Connection, incoming: IncomingMessage, head: Buffer): void {
  const { method, url, rawHeaders } = incoming
  const lines = rawHeaders.map((text, i) => (i % 2 === 0 ? `${text}: ` : `${text}\r\n`))
  const real = connect().on('error', () => socket.destroy())
  real.write(`${method} ${url} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1')
  real.write(head)
  socket
    .on('close', () => real.destroy())
    .pipe(real)
    .pipe(socket)
}
