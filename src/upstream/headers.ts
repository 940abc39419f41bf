// Which headers pass between a client and its provider.
import type { Headers } from '../key/address.ts'
import type { UpstreamRequest } from './exchange.ts'

const HOP_BY_HOP = new Set([
  'connection',
  'expect',
  'host',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
])

export function upstreamHeaders({ method, headers, body, route }: UpstreamRequest): Headers {
  const forwarded = endToEnd(headers)
  // Whatever the client accepts, the answer must be one that we can decode.
  forwarded['accept-encoding'] = 'gzip, deflate, br'
  if (body.length > 0 || method === 'POST') forwarded['content-length'] = `${body.length}`
  if (route?.authorization) forwarded.authorization = route.authorization
  return forwarded
}

export function endToEnd(headers: Headers): Headers {
  const kept: Headers = {}
  for (const [name, value] of Object.entries(headers)) {
    if (value !== undefined && !HOP_BY_HOP.has(name) && !name.startsWith('x-reprise')) kept[name] = value
  }
  return kept
}
