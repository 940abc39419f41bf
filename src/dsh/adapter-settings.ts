// What the host's adapter adds to a request after the cache has seen it: the provider's address, its headers,
// and defaults such as the reasoning effort. They change the answer, so they are part of the key.
import { destinationOf, type Headers } from '../key/address.ts'
import type { Environment } from '../key/values.ts'
import { type Loose, objectOf, objectsOf, stringOf } from '../protocols/loose.ts'
import { upstreamUrl } from '../setup/addresses.ts'
import { outerRunOf } from '../setup/outer-run.ts'
import { BUILT_IN_UPSTREAMS } from '../upstream/providers.ts'
import { type Context, configsOf, type StreamRequest } from './host.ts'

/** These do not change what the provider is asked. Unknown settings are in the key. */
const UNKEYED = /^(?:apiKeyEnv|displayName|retryPolicy|transport|cacheRetention|\w*[tT]imeoutMs)$/

export interface Adapter {
  /** Undefined for an adapter that declares none to the host. */
  settings: Loose | undefined
  /** Kept apart, since they may hold credentials. The engine keys them as at any other door. */
  headers: Headers
}

export function adapterOf(ctx: Context, { provider, model }: StreamRequest, env: Environment): Adapter {
  const declared = ctx
    .get('llm')
    ?.listConfigurableProviders?.()
    .find((each) => each.provider === provider)
  if (!declared) return { settings: undefined, headers: {} }
  const { settingsNs, settingsPath } = declared
  const section = ctx.get('settings')?.get(settingsNs) ?? configsOf(ctx, settingsNs)[0]
  const profile = settingsPath.reduce((parent, name) => objectOf(parent[name]), objectOf(section))
  const { baseURL, headers, models, modelOverrides, ...others } = profile
  const address = stringOf(baseURL) ?? (settingsNs === 'llm-deepseek' ? deepSeekAddress(ctx, env) : undefined)
  return {
    settings: {
      ...Object.fromEntries(Object.entries(others).filter(([name]) => !UNKEYED.test(name))),
      baseURL: address && realAddress(address, env),
      models: objectsOf(models).find(({ id }) => id === model),
      modelOverrides: objectOf(modelOverrides)[model],
    },
    headers: Object.fromEntries(
      Object.entries(objectOf(headers)).map(([name, value]) => [name.toLowerCase(), String(value)]),
    ),
  }
}

/** The host's launch environment has its `.env` files too. */
function deepSeekAddress(ctx: Context, env: Environment): string | undefined {
  const variable = 'DEEPSEEK_BASE_URL'
  return ctx.get('launchEnvironment')?.get(variable)?.value || env[variable] || BUILT_IN_UPSTREAMS.deepseek
}

/** Less credentials, and past the proxy of an outer run, whose port is new each time. */
function realAddress(address: string, env: Environment): string | undefined {
  if (!URL.canParse(address)) return undefined
  const { origin, pathname, search } = new URL(outerRunOf(env) ? upstreamUrl(env, address) : address)
  return destinationOf(origin + pathname.replace(/\/+$/, '') + search)
}
