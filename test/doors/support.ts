import { join } from 'node:path'
import { createReprise, type Options } from '../../src/index.ts'
import { type Call, cleanUp, tempDir } from '../support/index.ts'

export const OPENAI_CHAT = 'https://api.openai.com/v1/chat/completions'

/** A library whose built-in providers all lead to `provider`, or else to a closed port. */
export function openCache({ provider, ...options }: Options & { provider?: { url: string } } = {}) {
  const place = options.cache ?? join(tempDir(), 'cache')
  const warnings: string[] = []
  const cache = createReprise({
    cache: place,
    upstream: provider && { '*': provider.url },
    onWarning: (message) => warnings.push(message),
    ...options,
  })
  cleanUp(cache.close)
  return { ...cache, place: place as string, warnings }
}

export function initOf({ headers, body }: Call, more: RequestInit = {}): RequestInit {
  return {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
    ...more,
  }
}
