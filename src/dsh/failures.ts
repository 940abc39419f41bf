// Our own errors, as the finish chunks that the host understands.
import { RepriseError } from '../errors.ts'
import type { Answer } from '../upstream/exchange.ts'
import { type Context, retriesAlways, type StreamChunk, type StreamRequest } from './host.ts'

export function abortedFinish(): StreamChunk {
  return finish('aborted', 'ABORTED', 'The call was aborted.')
}

/** Throws instead where the host would retry a finish for ever. */
export function failedFinish(
  ctx: Context,
  { provider, model }: StreamRequest,
  error: RepriseError,
  answer: Answer | undefined,
): StreamChunk {
  // The host retries this code, and the retry gets the other process's answer.
  if (error.code === 'reprise_lost_claim') return finish('error', 'TRANSPORT', error.message)
  // A manifest's fault stands for the provider's, and is retried like one.
  if (error.code === 'reprise_injected_fault' && (error.status === 429 || error.status >= 500))
    return finish('error', error.status === 429 ? 'RATE_LIMIT' : 'SERVER', error.message)
  const isMiss = error.code === 'reprise_miss'
  const key = String(answer?.headers['x-reprise-key']).slice(0, 12)
  const code = isMiss ? 'CACHE_MISS' : error.code.toUpperCase()
  const missed = isMiss ? `strict mode missed on ${key} (${provider}/${model}). ` : ''
  const message = `rerun-llm-cache: ${missed}${error.message}`
  if (retriesAlways(ctx, provider)) throw new RepriseError(code, message, error.status, { cause: error })
  return finish('error', code, message)
}

function finish(kind: string, code: string, message: string): StreamChunk {
  return { type: 'finish', reason: { kind, failure: { message, code } } }
}
