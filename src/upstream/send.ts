// The call to a provider. Loaded on the first miss.
import http from 'node:http'
import https from 'node:https'
import { isIP } from 'node:net'
import { pipeline, type Transform } from 'node:stream'
import { checkServerIdentity } from 'node:tls'
import { createBrotliDecompress, createUnzip } from 'node:zlib'
import { agentFor, proxyFor } from '../agents.ts'
import { codeOf, messageOf, RepriseError } from '../errors.ts'
import type { Headers } from '../key/address.ts'
import type { Answer, UpstreamRequest } from './exchange.ts'
import { endToEnd, upstreamHeaders } from './headers.ts'

const DECODERS = new Map<unknown, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
])
const CONNECT_TIMEOUT_MS = 30_000
const MOST_REDIRECTS = 5

export async function send(request: UpstreamRequest): Promise<Answer> {
  let url = new URL(request.url)
  let headers = upstreamHeaders(request)
  for (let redirects = 0; ; redirects++) {
    const response = await exchange(request, url, headers).catch((error: unknown) => {
      throw unreachable(url, error)
    })
    const status = response.statusCode as number
    const next = status >= 301 && status <= 308 && response.headers.location
    if (!next) return answerOf(request.method, response)
    response.destroy()
    // A client that got the redirect would follow it past us, and most would take their key along.
    const target = URL.parse(next, url.href)
    const isRead = request.method === 'GET' || request.method === 'HEAD'
    const isSameOrigin = target?.origin === url.origin
    if (!target || redirects === MOST_REDIRECTS || !(isRead || (isSameOrigin && status >= 307))) {
      const place = target ? target.origin + target.pathname : 'an address that is not valid'
      const remedy = 'It was not followed. If that address is right, make it the upstream.'
      throw new RepriseError('reprise_redirect', `${url.origin} redirects to ${place}. ${remedy}`, 502)
    }
    if (!isSameOrigin) headers = { 'accept-encoding': headers['accept-encoding'] }
    url = target
  }
}

async function exchange(request: UpstreamRequest, url: URL, headers: Headers): Promise<http.IncomingMessage> {
  const { method, body, client, route } = request
  // The flag reaches `connect`, where it tells our own preload to leave this call alone.
  const options = { method, headers, agent: await agentFor(url), repriseOwnCall: true, ...identityCheck(url) }
  return new Promise((resolve, reject) => {
    const outgoing = (url.protocol === 'https:' ? https : http).request(url, options, resolve)
    const giveUp = (cause: string) => () => outgoing.destroy(new Error(cause))
    const connecting = setTimeout(
      giveUp(`no connection within ${CONNECT_TIMEOUT_MS / 1000} s`),
      CONNECT_TIMEOUT_MS,
    )
    const connected = (): void => clearTimeout(connecting)
    outgoing.on('error', reject).once('close', connected)
    outgoing.once('socket', (socket) => (socket.connecting ? socket.once('connect', connected) : connected()))
    if (route?.timeoutMs)
      outgoing.setTimeout(route.timeoutMs, giveUp(`silent for ${route.timeoutMs / 1000} s`))
    let response: http.IncomingMessage | undefined
    outgoing.once('response', (incoming) => (response = incoming))
    client.onGone(() => response?.readableEnded || giveUp('the client hung up')())
    for (const chunk of body.chunks) outgoing.write(chunk)
    outgoing.end()
  })
}

/** Through a proxy, the certificate of a host given by its IP address would be checked against "localhost". */
function identityCheck(url: URL): https.RequestOptions | undefined {
  const address = url.hostname.replace(/^\[|\]$/g, '')
  if (url.protocol !== 'https:' || !isIP(address) || !proxyFor(url)) return undefined
  return { checkServerIdentity: (_, certificate) => checkServerIdentity(address, certificate) }
}

function answerOf(method: string, response: http.IncomingMessage): Answer {
  const status = response.statusCode as number
  const headers = endToEnd(response.headers)
  const hasBody = method !== 'HEAD' && status !== 204 && status !== 304 && headers['content-length'] !== '0'
  const decoder = hasBody && DECODERS.get(response.headers['content-encoding']?.trim().toLowerCase())
  if (!decoder) return { status, headers, body: response }
  delete headers['content-encoding']
  delete headers['content-length']
  // An error reaches the reader through the decoder.
  return { status, headers, body: pipeline(response, decoder(), () => {}) }
}

function unreachable(url: URL, error: unknown): RepriseError {
  const viaProxy = proxyFor(url) ? ' through the proxy that the environment names' : ''
  const cause = codeOf(error) ?? messageOf(error)
  const remedy = 'Check the address and the network, or name another with --upstream.'
  return new RepriseError(
    'reprise_upstream',
    `Could not reach ${url.origin}${viaProxy}: ${cause}. ${remedy}`,
    502,
  )
}
