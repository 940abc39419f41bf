// A provider manifest becomes the `openai` route, and a step that addresses calls as MAS would.
import type { Call, Step } from '../engine/call.ts'
import { keyCall, modelOf } from '../engine/keying.ts'
import { UsageError } from '../errors.ts'
import { Body } from '../key/body.ts'
import { itemsOf } from '../recordings/mas-file/json-text.ts'
import { BUILT_IN_UPSTREAMS } from '../upstream/providers.ts'
import { ALL_BUILT_IN, parseRoute, type Route, targetOf } from '../upstream/routes.ts'
import type { Merged } from './document.ts'
import type { ProviderSpec } from './schemas.ts'

const DEFAULT_KEY_VARIABLE = 'OPENAI_API_KEY'
const DEFAULT_TIMEOUT_S = 120

export interface ProviderOptions {
  /** What `--upstream` gave. */
  upstream: Readonly<Record<string, string>>
  strict: boolean
}

export interface Provider {
  route: Route
  /** The route's address is an API base, which holds its own version or needs none. */
  isApiBase: boolean
  credentials: string[]
}

/** `--upstream '*=URL'` also stands in for a built-in address that a manifest spells out. */
function withStandIn(route: Route, standIn: string | undefined): Route {
  const address = `${route.origin.replace('//localhost:', '//127.0.0.1:')}${route.basePath}/`
  const builtIn = Object.values(BUILT_IN_UPSTREAMS).find((each) => address.startsWith(`${each}/`))
  if (!standIn || !builtIn) return route
  return parseRoute(route.name, standIn.replace(/\/+$/, '') + address.slice(builtIn.length))
}

/** `current` is the route without the manifests. A key goes only to the host of the manifest that names it. */
export function providerOf({ spec, workspace }: Merged, current: Route, options: ProviderOptions): Provider {
  const { env } = workspace
  const { api_base, api_key_env, timeout } = spec.proxy ?? {}
  const variable = api_key_env ?? DEFAULT_KEY_VARIABLE
  const ownVariable = variable !== DEFAULT_KEY_VARIABLE
  const key = env[variable]?.trim()
  const credentials = key ? [key] : []
  const address = api_base ?? (ownVariable ? env.OPENAI_BASE_URL || env.OPENAI_API_BASE : undefined)
  const stated = address ? parseRoute('openai', address) : undefined
  const timeoutMs = stated || timeout ? (timeout || DEFAULT_TIMEOUT_S) * 1000 : undefined
  const isReplaced = options.upstream.openai !== undefined
  const needsProvider = !options.strict && !isReplaced

  if (ownVariable && !stated && needsProvider) {
    throw new UsageError(
      `The provider manifest names the key ${variable} but no api_base. Set spec.proxy.api_base.`,
    )
  }
  if (ownVariable && !key && needsProvider) {
    throw new UsageError(
      `The provider manifest takes its key from ${variable}, which is not set. Set it, or replay with --mode strict.`,
    )
  }
  const route = stated && !isReplaced ? withStandIn(stated, options.upstream[ALL_BUILT_IN]) : current
  const takesKey = key && stated && (!isReplaced || stated.origin === current.origin)
  const authorization =
    takesKey && (api_key_env || !route.authorization) ? `Bearer ${key}` : route.authorization
  return {
    route: { ...route, authorization, timeoutMs },
    isApiBase: Boolean(stated) && !isReplaced,
    credentials,
  }
}

/** The body with another model, and every other member as the client wrote it. */
function withModel(body: string, model: string): string {
  const others = itemsOf(body).filter((item) => !/^"model"\s*:/.test(item))
  return `{${[`"model":${JSON.stringify(model)}`, ...others].join(',')}}`
}

/** Stands outside every cache, so that a key covers the model that is really called. */
export function providerStep(
  { route, isApiBase }: Provider,
  models: ProviderSpec['models'],
  maxBody: number,
): Step {
  const mappings = new Map(Object.entries(models?.mappings ?? {}).filter(([alias, model]) => alias !== model))
  const { llm, embed } = models?.defaults ?? {}
  const versioned = `${route.basePath}/v1/`

  function addressed(call: Call): Call {
    if (!isApiBase || !call.path.startsWith(versioned)) return call
    const query = call.url.slice(route.origin.length + call.path.length)
    const { path } = targetOf(route, call.path.slice(versioned.length - 1), '')
    return { ...call, path, url: route.origin + path + query }
  }

  async function mapped(call: Call): Promise<Call> {
    const { protocol, path } = call
    const fallback = path.endsWith('/embeddings')
      ? embed
      : /\/(completions|responses)$/.test(path)
        ? llm
        : undefined
    if (!protocol || call.method !== 'POST' || (mappings.size === 0 && !fallback)) return call
    // The provider must get the client's own body, not the one that is restated for the key.
    const asSent = { ...protocol, restate: undefined }
    // An upload goes on as it is, and any other body that is not JSON is for the cache or the provider to refuse.
    const keyed = await keyCall(call, asSent, maxBody).catch(() => undefined)
    const asked = keyed && modelOf(protocol, keyed.request)
    const model = mappings.get(asked || fallback || '') ?? (asked || fallback)
    if (!keyed || !model || model === asked) return call
    const body = Body.from(withModel(keyed.body.text(), model))
    return {
      ...call,
      body,
      headers: { ...call.headers, 'content-encoding': undefined, 'content-length': undefined },
    }
  }

  // In the library, a client may call the manifest's address by itself.
  const isOurs = (call: Call): boolean =>
    call.route
      ? call.route.name === route.name
      : isApiBase && call.url.startsWith(`${route.origin}${route.basePath}/`)

  return async (call, next) =>
    next(isOurs(call) ? await mapped(call.route ? addressed(call) : { ...call, route }) : call)
}
