// The inspector shows whole prompts and deletes entries, so only its own page, opened by its owner, may talk to it.
import type { HttpBindings } from '@hono/node-server'
import type { MiddlewareHandler } from 'hono'
import { RepriseError } from '../errors.ts'
import { isLoopback } from '../proxy/guard.ts'
import type { Owner } from './owner.ts'

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  // Recorded pictures and sounds are shown from their bytes. No address in a recording is ever loaded.
  'img-src data:',
  'media-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
]

const HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'x-frame-options': 'DENY',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
}

export function guard(owner: Owner): MiddlewareHandler {
  return (c, next) => {
    for (const [name, value] of Object.entries(HEADERS)) c.header(name, value)
    const { host = '', origin, 'sec-fetch-site': site = 'none' } = c.req.header()
    // A web page can point a name of its own at loopback.
    if (!isLoopback(host.replace(/:\d+$/, '')))
      throw forbidden('The Host header is not a loopback address. Open the inspector at 127.0.0.1.')
    const isOwn =
      (origin === undefined || origin === `http://${host}`) && (site === 'same-origin' || site === 'none')
    // A link from elsewhere may open a view: the page holds no data until its own script asks.
    if (!c.req.path.startsWith('/api/')) return next()
    if (!isOwn)
      throw forbidden('The request comes from another web page. Open the inspector in a tab of its own.')
    if (owner.sent((c.env as HttpBindings).incoming)) return next()
    const remedy = 'Open the whole link that `reprise ui` printed, with the token after its #.'
    throw new RepriseError(
      'reprise_unauthorized',
      `The inspector is for the account that started it. ${remedy}`,
      401,
    )
  }
}

function forbidden(message: string): RepriseError {
  return new RepriseError('reprise_forbidden', message, 403)
}
