// Finds a request's token and takes it out, so that nothing further in can pass it on or log it.
import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { unescape } from 'node:querystring'
import { RepriseError } from '../../errors.ts'

/** Where SDKs put their API key. */
const KEY_HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key']
const KEY_HEADER = /^(Bearer +)?([^:]*):?(.*)$/is
const KEY_PARAMETER = /^key=(.*?)(?:(?::|%3A)(.*))?$/i

export class Tokens<Holder> {
  private readonly known: { digest: Buffer; holder: Holder }[]

  constructor(holders: [token: string, holder: Holder][]) {
    this.known = holders.map(([token, holder]) => ({ digest: digestOf(token), holder }))
  }

  /** An API key is `TOKEN:PROVIDER_KEY`, or the token alone. Of several tokens the first counts, and all are removed. */
  authenticate(request: IncomingMessage): Holder {
    const { headers } = request
    let found: Holder | undefined
    const isToken = (text: string): boolean => {
      const holder = this.holderOf(text)
      found ??= holder
      return holder !== undefined
    }

    const own = headers['x-reprise-token']
    if (typeof own === 'string' && !isToken(own)) throw unauthorized()
    delete headers['x-reprise-token']
    for (const name of KEY_HEADERS) {
      const value = headers[name]
      if (typeof value !== 'string') continue
      const [, scheme = '', token = '', key] = KEY_HEADER.exec(value) ?? []
      if (!isToken(token)) continue
      if (key) headers[name] = scheme + key
      else delete headers[name]
    }
    const url = request.url as string
    const mark = url.indexOf('?')
    if (mark >= 0) {
      const parameters = url.slice(mark + 1).split('&')
      const kept = parameters.flatMap((parameter) => {
        const [, token, key] = KEY_PARAMETER.exec(parameter) ?? []
        if (!token || !isToken(unescape(token))) return [parameter]
        return key ? [`key=${key}`] : []
      })
      request.url = url.slice(0, mark) + (kept.length > 0 ? `?${kept.join('&')}` : '')
    }
    if (found === undefined) throw unauthorized()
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
