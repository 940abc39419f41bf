// The inspector shows whole prompts and deletes entries, so only its own page may talk to it.
import type { MiddlewareHandler } from 'hono'
import { RepriseError } from '../errors.ts'
import { isLoopback } from '../proxy/guard.ts'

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

export const guard: MiddlewareHandler = (c, next) => {
  for (const [name, value] of Object.entries(HEADERS)) c.header(name, value)
  const { host = '', origin, 'sec-fetch-site': site = 'none' } = c.req.header()
  // A web page can point a name of its own at loopback.
  if (!isLoopback(host.replace(/:\d+$/, '')))
    throw forbidden('The Host header is not a loopback address. Open the inspector at 127.0.0.1.')
  const isOwn =
    (origin === undefined || origin === `http://${host}`) && (site === 'same-origin' || site === 'none')
  // A link from elsewhere may open a view: the page holds no data until its own script asks.
  if (!isOwn && c.req.path.startsWith('/api/'))
    throw forbidden('The request comes from another web page. Open the inspector in a tab of its own.')
  return next()
}

function forbidden(message: string): RepriseError {
  return new RepriseError('reprise_forbidden', message, 403)
}
