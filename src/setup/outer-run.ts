// What `reprise run` tells the processes inside it. Every Node child loads this file, so it imports no code.
import type { Environment } from '../key/values.ts'

/** An address that programs call, without a trailing slash, and the route that stands for it. */
export type KnownAddress = [address: string, route: string]

export interface OuterRun {
  /** Its proxy. */
  url: string
  /** The id that all runs inside it share. */
  command: string
  strict: boolean
  workspace?: string | undefined
  /** The upstreams that it took from base-URL variables. Those from options are in REPRISE_UPSTREAM. */
  inferred: Record<string, string>
  /** What the preload sends to the proxy. */
  addresses: KnownAddress[]
  /** How far `--clock` is from the real time. */
  clockOffsetMs?: number | undefined
}

export const OUTER_RUN_VARIABLE = 'REPRISE_OUTER_RUN'

/** The `reprise run` that this process is inside. */
export function outerRunOf(env: Environment): OuterRun | undefined {
  const text = env[OUTER_RUN_VARIABLE]
  return text ? (JSON.parse(text) as OuterRun) : undefined
}

/** What follows `address` in `url`, if `url` is at or below it. */
export function below(address: string, url: string): string | undefined {
  const isBelow = url.startsWith(address) && '/?'.includes(url.charAt(address.length))
  return isBelow ? url.slice(address.length) : undefined
}

/** The path on a proxy that stands for `url`. */
export function routedPath(addresses: readonly KnownAddress[], url: string): string | undefined {
  for (const [address, route] of addresses) {
    const rest = below(address, url)
    if (rest !== undefined) return `/${route}${rest}`
  }
  return undefined
}

/** Azure has a host for each customer, which no built-in route can name. */
export const AZURE_RESOURCE = /^https:\/\/[\w-]+\.(?:openai|services\.ai)\.azure\.com$/

/**
 * A door that reaches the provider through its host's own client keeps an `AsyncLocalStorage` under this name
 * on `globalThis`, true during that call. The preload then keeps the call from the outer proxy.
 */
export const OWN_CALLS = Symbol.for('llm-reprise.own-calls')
