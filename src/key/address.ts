// The parts of an HTTP request, outside its body, that are key material or credentials.
import { sha256 } from './digest.ts'
import type { Address } from './request.ts'

/** Names are in lower case. */
export type Headers = Record<string, string | string[] | undefined>

const ANSWER_HEADERS = new Set([
  'anthropic-beta',
  'anthropic-version',
  'openai-beta',
  'x-anthropic-beta',
  'x-codex-beta-features',
  'x-codex-exclude',
  'x-codex-exclude-stream-fields',
  // Gateways that pick the provider or the model by header.
  'azureml-model-deployment',
  'cf-aig-custom-provider',
  'helicone-model-override',
  'helicone-target-provider',
  'helicone-target-url',
  'x-litellm-tags',
  'x-model',
  'x-portkey-custom-host',
  'x-portkey-provider',
  'x-provider',
])
/** Any other header that may route a call. It could hold a key, so its digest is key material. A wrong guess costs a miss. */
const ROUTING_HEADER =
  /^x-portkey-(?:config|virtual-key)$|(?:^|-)(?:model|provider|deployment)(?:-|$)(?!.*(?:key|token|secret|passw|auth|request|trace))/

export const CREDENTIAL_HEADERS: ReadonlySet<string> = new Set([
  'authorization',
  'api-key',
  'cf-aig-authorization',
  'cookie',
  'helicone-auth',
  'ocp-apim-subscription-key',
  'proxy-authorization',
  'x-amz-security-token',
  'x-api-key',
  'x-goog-api-key',
  'x-litellm-api-key',
  'x-portkey-api-key',
])
/** The second kind of name could mean something else, unless its value is as long as a key. */
const CREDENTIAL_PARAMETER =
  /^(?:(?:key|api[-_]?key|access_token|subscription-key)=|(?:token|auth|code|sig|secret|password)=(?=.{16}))/i

export interface SplitRequest {
  address: Address
  credentials: string[]
}

/** `url` has no user info. */
export function splitRequest(method: string, url: string, all: Headers, sample?: string): SplitRequest {
  const credentials: string[] = []
  let names: string[] | undefined
  for (const name in all) {
    if (all[name] === undefined) continue
    if (CREDENTIAL_HEADERS.has(name)) credentials.push(...secretsOf(name, String(all[name])))
    else if (ANSWER_HEADERS.has(name) || ROUTING_HEADER.test(name)) (names ??= []).push(name)
  }
  const headers: Record<string, string> = {}
  for (const name of names?.sort() ?? []) {
    const value = String(all[name])
    headers[name] = ANSWER_HEADERS.has(name) ? value : sha256(value)
  }
  return { address: { method, destination: destinationOf(url, credentials), headers, sample }, credentials }
}

/** The URL less its credentials, which are added to `credentials`. */
export function destinationOf(url: string, credentials: string[] = []): string {
  const mark = url.indexOf('?')
  if (mark < 0) return url
  const kept: string[] = []
  for (const parameter of url.slice(mark + 1).split('&')) {
    if (!CREDENTIAL_PARAMETER.test(parameter)) kept.push(parameter)
    else
      credentials.push(
        parameter.replace(CREDENTIAL_PARAMETER, ''),
        ...new URLSearchParams(parameter).values(),
      )
  }
  const query = kept.join('&')
  return url.slice(0, mark) + (query && `?${query}`)
}

function secretsOf(header: string, value: string): string[] {
  if (header === 'cookie')
    return value.split(';').map((cookie) => cookie.slice(cookie.indexOf('=') + 1).trim())
  return [value.slice(value.indexOf(' ') + 1).trim()]
}
