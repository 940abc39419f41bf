// What OpenAI's endpoints have in common.
import { type Level, omit, type ShapeChoice } from '../key/canonical.ts'
import { type Loose, numberOf, objectOf, sumOf } from './loose.ts'
import type { Usage } from './protocol.ts'

export const OPENAI_FIELDS: Level = {
  ...omit(
    'user',
    'safety_identifier',
    'metadata',
    'prompt_cache_key',
    'prompt_cache_retention',
    'client_metadata',
  ),
  // LiteLLM takes the provider's key in the body.
  api_key: 'secret',
}

export const MCP_SECRETS: Level = { authorization: 'secret', headers: 'headers' }

export const sealedIfDataUrl: ShapeChoice = (value) =>
  typeof value === 'string' && value.startsWith('"data:') ? 'sealed' : undefined

export function usageIn({ usage }: Loose): Usage | undefined {
  return usage ? usageOf(objectOf(usage)) : undefined
}

/** The older endpoints count prompt and completion tokens, the newer ones input and output tokens. */
export function usageOf(usage: Loose): Usage {
  const input = objectOf(usage.prompt_tokens_details ?? usage.input_tokens_details)
  const output = objectOf(usage.completion_tokens_details ?? usage.output_tokens_details)
  return {
    input: sumOf(usage.prompt_tokens ?? usage.input_tokens),
    output: sumOf(usage.completion_tokens ?? usage.output_tokens),
    cacheRead: numberOf(input.cached_tokens ?? usage.prompt_cache_hit_tokens),
    reasoning: numberOf(output.reasoning_tokens),
  }
}
