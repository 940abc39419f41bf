// A base-URL variable that we set beats one that the program loads later, from a file that we never read.
// The call then comes to the built-in provider's route with a gateway's key, which must go no further.
import type { Call, Step } from '../engine/call.ts'
import { RepriseError } from '../errors.ts'
import { CREDENTIAL_HEADERS } from '../key/address.ts'
import { BUILT_IN_UPSTREAMS, PLACEHOLDER_KEY } from '../upstream/providers.ts'
import { builtInRouteOf } from './addresses.ts'
import type { Guesses } from './outer-run.ts'
import { arranged } from './pipeline-parts.ts'
import type { Settings } from './settings.ts'

const GOOGLE_KEY = /^(?:AIza|[A-Z]Q\.|ya29\.)/

/** How each provider's own keys look. Ollama's built-in address is this machine. */
const KEY_FORMS: Record<string, RegExp> = {
  openai: /^sk-(?:proj-|svcacct-|admin-|.*T3BlbkFJ)|^ek_/,
  anthropic: /^sk-ant-/,
  gemini: GOOGLE_KEY,
  vertex: GOOGLE_KEY,
}

const KEY_HEADERS = [...CREDENTIAL_HEADERS].filter((name) => !/^(?:cookie|proxy-)/.test(name))

/** The check is the innermost step, so a hit needs no key of any form. */
export function withKeyCheck<Given extends Settings>(settings: Given, guesses: Guesses = {}): Given {
  const check: Step = (call, next) => {
    const routeName = call.route?.name ?? ''
    const variable = guesses[routeName]
    const name = routeName.replace(builtInRouteOf(''), '')
    if (!variable || call.mode === 'strict' || !holdsForeignKey(call, name)) return next(call)
    const remedy = `Set ${variable} in the environment to the address that the key is for, or use --upstream ${name}=URL.`
    throw new RepriseError(
      'reprise_foreign_key',
      `The call was not sent: its key does not look like one from ${BUILT_IN_UPSTREAMS[name]}, and reprise was given no other address. ${remedy}`,
    )
  }
  return { ...settings, steps: (configured: Step[]) => [...arranged(settings.steps, configured), check] }
}

function holdsForeignKey({ route, headers, url }: Call, name: string): boolean {
  const form = KEY_FORMS[name]
  // An option or a manifest may have named the route's address or its key.
  if (!form || !route || route.origin !== BUILT_IN_UPSTREAMS[name] || route.authorization) return false
  return [...KEY_HEADERS.map((header) => headers[header]), new URL(url).searchParams.get('key')]
    .map((value) => String(value ?? '').replace(/^Bearer\s*/i, ''))
    .some((key) => key && key !== PLACEHOLDER_KEY && !form.test(key))
}
