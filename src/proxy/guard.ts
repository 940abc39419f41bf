// A hit needs no provider key, so whoever reaches the port can read the cache.
import type { IncomingHttpHeaders } from 'node:http'
import { RepriseError } from '../errors.ts'

const LOOPBACK = /^(?:localhost|127(?:\.\d{1,3}){3}|::1|\[::1\])$/i
const LOOPBACK_HOST = /^(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])(?::\d+)?$/i

export function isLoopback(host: string): boolean {
  return LOOPBACK.test(host)
}

/** Keeps web pages out, also those that point a name of their own at loopback. */
export function checkLocal({ host, origin, 'sec-fetch-site': site }: IncomingHttpHeaders): void {
  if (host !== undefined && !LOOPBACK_HOST.test(host)) {
    const message = 'The Host header is not a loopback address. Use 127.0.0.1, or start reprise with a token.'
    throw new RepriseError('reprise_forbidden', message, 403)
  }
  if (origin !== undefined || (site !== undefined && site !== 'none')) {
    const message =
      'The request has the Origin of a web page. Call reprise from a program, not from a browser.'
    throw new RepriseError('reprise_forbidden', message, 403)
  }
}
