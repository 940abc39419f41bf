// The cache and the logs are private to their owner, and any account on the machine can reach a port.
import { randomBytes, timingSafeEqual } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import { sha256 } from '../key/digest.ts'

/** Linux lists each socket here with its account: see proc_net(5). */
const SOCKETS = '/proc/net/tcp'
const LOOPBACK = '0100007F'
const ESTABLISHED = '01'

export class Owner {
  readonly token = randomBytes(24).toString('base64url')
  /** Whether the system tells who is connecting, so that the owner needs no token. */
  readonly isRecognised = existsSync(SOCKETS)
  private readonly known = new WeakSet<Socket>()

  sent({ headers, socket }: IncomingMessage): boolean {
    const digestOf = (text = ''): Buffer => Buffer.from(sha256(text))
    if (timingSafeEqual(digestOf(headers.authorization), digestOf(`Bearer ${this.token}`))) return true
    if (this.isRecognised && !this.known.has(socket) && isOwnOrRoots(socket)) this.known.add(socket)
    return this.known.has(socket)
  }
}

/** Root can read the files anyway. Only an open socket counts, since a closed one is listed as root's. */
function isOwnOrRoots({ remoteAddress, remotePort, localPort }: Socket): boolean {
  if (remoteAddress !== '127.0.0.1') return false
  const end = (port = 0): string => `${LOOPBACK}:${port.toString(16).toUpperCase().padStart(4, '0')}`
  const row = new RegExp(`: ${end(remotePort)} ${end(localPort)} ${ESTABLISHED} \\S+ \\S+ \\S+ +(\\d+) `)
  const account = Number(row.exec(readFileSync(SOCKETS, 'latin1'))?.[1])
  return account === 0 || account === process.getuid?.()
}
