// Finds a request's token and takes it out, so that nothing further in can pass it on or log it.
import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { unescape } from 'node:querystring'
import { RepriseError } from '../../errors.ts'

/** Where SDKs put their API key. */
const KEY_HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key']
const KEY_HEADER = /^(Bearer +)?(.*)$/is
const KEY_PARAMETER = /^key=(.*)$/i
/** Each part costs a hash, and a stranger can send many. */
const MOST_PARTS = 32

export class Tokens<Holder> {
  private readonly known: { digest: Buffer; holder: Holder }[]

  constructor(holders: [token: string, holder: Holder][]) {
    this.known = holders.map(([token, holder]) => ({ digest: digestOf(token), holder }))
  }

  /** An API key is `TOKEN:PROVIDER_KEY`, or the token alone. Of several tokens the first counts, and all are removed. */
  authenticate(request: IncomingMessage): Holder {
    const { headers } = request
    let found: Holder | undefined
    const presented: string[] = []
    const isToken = (text: string): boolean => {
      const holder = this.holderOf(text)
      found ??= holder
      if (holder !== undefined) presented.push(text)
      return holder !== undefined
    }

    // A script that is run twice puts its token before the key twice, or before another token.
    const withoutTokens = (key: string, separator: RegExp): string => {
      const parts = key.split(separator)
      if (parts.length > MOST_PARTS) throw unauthorized()
      return parts.filter((part) => !isToken(unescape(part))).join(':')
    }

    const own = headers['x-reprise-token']
    if (typeof own === 'string' && !isToken(own)) throw unauthorized()
    for (const name of KEY_HEADERS) {
      const value = headers[name]
      if (typeof value !== 'string') continue
      const [, scheme = '', given = ''] = KEY_HEADER.exec(value) ?? []
      const key = withoutTokens(given, /:/)
      if (key) headers[name] = scheme + key
      else delete headers[name]
    }
    const url = request.url as string
    const mark = url.indexOf('?')
    if (mark >= 0) {
      const parameters = url.slice(mark + 1).split('&')
      const kept = parameters.flatMap((parameter) => {
        const given = KEY_PARAMETER.exec(parameter)?.[1]
        if (!given) return [parameter]
        const key = withoutTokens(given, /:|%3A/i)
        return key ? [`key=${key}`] : []
      })
      request.url = url.slice(0, mark) + (kept.length > 0 ? `?${kept.join('&')}` : '')
    }
    if (found === undefined) throw unauthorized()
    // Our own header, and any other that a client copies its key into.
    for (const name in headers) {
      if (presented.some((token) => headers[name]?.includes(token))) delete headers[name]
    }
    return found
  }

  /** Takes the same time whichever token it is, and however much of one it matches. */
  private holderOf(token: string): Holder | undefined {
    const given = digestOf(token)
    let found: Holder | undefined
    for (const { digest, holder } of this.known) if (timingSafeEqual(digest, given)) found = holder
    return found
  }
}

function digestOf(token: string): Buffer {
  return createHash('sha256').update(token).digest()
}

function unauthorized(): RepriseError {
  const remedy = 'Send it in the header x-reprise-token, or make the API key TOKEN:PROVIDER_KEY.'
  return new RepriseError('reprise_unauthorized', `This reprise needs a valid token. ${remedy}`, 401)
}
