// A live call that has a `dispatcher` or its own `redirect`, which only `fetch` itself can honour.
import { messageOf, RepriseError } from '../errors.ts'
import { ownCalls } from '../setup/outer-run.ts'
import type { Send } from '../upstream/exchange.ts'
import { endToEnd, upstreamHeaders } from '../upstream/headers.ts'

export function sendThrough(ordinaryFetch: typeof fetch, { dispatcher, redirect }: RequestInit): Send {
  return async (request) => {
    const { method, url, body, client } = request
    const { origin } = new URL(url)
    // Fetch adds the length itself, and undici refuses a second one.
    const { 'content-length': _, ...headers } = upstreamHeaders(request) as Record<string, string>
    const left = new AbortController()
    client.onGone(() => left.abort())
    const bytes = body.length > 0 ? Buffer.concat(body.chunks) : null
    // Followed by fetch, a redirect would take most kinds of key to another origin.
    const init = {
      method,
      headers,
      body: bytes,
      dispatcher,
      redirect: 'manual',
      signal: left.signal,
    } as const
    const call = (): Promise<Response> => ordinaryFetch(url, init)
    const response = await (ownCalls()?.run(true, call) ?? call()).catch((error: Error) => {
      const message = `Could not reach ${origin}: ${messageOf(error.cause ?? error)}. Check the address and the network.`
      throw new RepriseError('reprise_upstream', message, 502)
    })
    const { status } = response
    if (redirect !== 'manual' && status >= 301 && status <= 308 && response.headers.has('location')) {
      left.abort()
      const remedy = 'It was not followed. Call the address that it names.'
      throw new RepriseError('reprise_redirect', `${origin} answered with a redirect. ${remedy}`, 502)
    }
    const given = { ...Object.fromEntries(response.headers), 'set-cookie': response.headers.getSetCookie() }
    // The body is decoded already.
    const kept = endToEnd({ ...given, 'content-encoding': undefined, 'content-length': undefined })
    return { status, headers: kept, body: chunksOf(response) }
  }
}

async function* chunksOf({ body }: Response): AsyncIterable<Buffer> {
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) yield Buffer.from(chunk)
}
