// What the host's adapter adds to a request after the cache has seen it: the provider's address, its headers,
// and defaults such as the reasoning effort. They change the answer, so they are part of the key.
import { destinationOf, type Headers } from '../key/address.ts'
import { sha256 } from '../key/digest.ts'
import { Finder, soughtValues, type Tokenizer } from '../key/tokens.ts'
import type { Environment } from '../key/values.ts'
import { type Loose, objectOf, objectsOf, stringOf } from '../protocols/loose.ts'
import { upstreamUrl } from '../setup/addresses.ts'
import { outerRunOf } from '../setup/outer-run.ts'
import { BUILT_IN_UPSTREAMS } from '../upstream/providers.ts'
import { adapterPlugins, type Context, configsOf, type StreamRequest } from './host.ts'

/** These do not change what the provider is asked. Unknown settings are in the key. */
const UNKEYED = /^(?:apiKeyEnv|displayName|retryPolicy|transport|cacheRetention|\w*[tT]imeoutMs)$/

/** A strict attempt has none. Not every name that ends so: a `modelKey` or a `stopToken` changes the answer. */
const CREDENTIAL =
  /(?:(?:^|api|access|auth|bearer|private|refresh|secret|security|session|subscription)[-_]?(?:key|token)|secret|password|authorization)$/i

export interface Adapter {
  settings: Loose | undefined
  /** Kept apart, since they may hold credentials. The engine keys them as at any other door. */
  headers: Headers
}

export function adapterOf(
  ctx: Context,
  { provider, model }: StreamRequest,
  env: Environment,
  tokenizer: Tokenizer,
): Adapter {
  const all = ctx.get('llm')?.listConfigurableProviders?.() ?? []
  const declared = all.find((each) => each.provider === provider)
  if (!declared) {
    const plugins = adapterPlugins(ctx).filter(({ name }) => !all.some((each) => each.settingsNs === name))
    return { settings: undeclaredSettings(plugins, env, tokenizer), headers: {} }
  }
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

/** Any field of these plugins' configs may change an answer, and any may be a secret, so only digests are kept. */
function undeclaredSettings(
  plugins: ReturnType<typeof adapterPlugins>,
  env: Environment,
  tokenizer: Tokenizer,
): Loose | undefined {
  const fields = plugins.flatMap(({ name = '', config }) =>
    Object.entries(objectOf(config)).flatMap(([field, value]) => {
      const text = JSON.stringify({ [field]: value }, (member, data) => keyedData(member, data, env))
      return text === '{}' ? [] : `${name}.${field} ${digestOf(text, tokenizer)}`
    }),
  )
  return fields.length > 0 ? { undeclared: fields.sort() } : undefined
}

/** The attempt values in the text follow its digest, since a hit rebinds only those that the request holds. */
function digestOf(text: string, tokenizer: Tokenizer): string {
  const tokenized = tokenizer.text(text)
  const held = tokenized === text ? [] : new Finder(soughtValues(tokenizer.values)).findIn(text)
  return [sha256(tokenized).slice(0, 16), ...held.map(({ sought }) => sought.plain)].join(' ')
}

function keyedData(name: string, value: unknown, env: Environment): unknown {
  if (UNKEYED.test(name) || CREDENTIAL.test(name)) return undefined
  if (typeof value === 'string' && /^https?:\/\/[^\s#]+$/.test(value)) return realAddress(value, env) ?? value
  if (value instanceof Map || value instanceof Set) return [...value]
  if (value instanceof RegExp || typeof value === 'bigint') return String(value)
  // A config made in code may also hold live objects, such as a client, whose state changes.
  const isLive = value instanceof Object && !Array.isArray(value) && value.constructor !== Object
  return isLive ? undefined : value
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
