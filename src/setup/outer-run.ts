// What `reprise run` tells the processes inside it. Every Node child loads this file, so it imports no code.
import type { AsyncLocalStorage } from 'node:async_hooks'
import type { Environment } from '../key/values.ts'

/** An address that programs call, without a trailing slash, and the route that stands for it. */
export type KnownAddress = [address: string, route: string]

/** The routes for which nobody named an address, each with the variable that would. */
export type Guesses = Record<string, string>

export interface OuterRun {
  /** Its proxy. */
  url: string
  /** The id that all runs inside it share. */
  command: string
  strict: boolean
  workspace?: string | undefined
  /** The upstreams that it took from base-URL variables. Those from options are in REPRISE_UPSTREAM. */
  inferred: Record<string, string>
  guesses: Guesses
  /** Variables that are meant for other languages. The preload takes them away. */
  notForNode: string[]
  /** Where it, and before it each run around it, announces a switch of mode. */
  modeFiles: string[]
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

/** What follows the address of an outer run's proxy in `url`, which may call that host `localhost`. */
export function onProxy(proxyUrl: string, url: string): string | undefined {
  return below(proxyUrl, url.replace('http://localhost:', 'http://127.0.0.1:'))
}

/** The path on a proxy that stands for `url`. */
export function routedPath(addresses: readonly KnownAddress[], url: string): string | undefined {
  for (const [address, route] of addresses) {
    const rest = below(address, url)
    if (rest !== undefined) return `/${route}${rest}`
  }
  return undefined
}

/** Providers have hosts that no built-in route names: Azure one for each customer, OpenAI for each region. */
const ROUTELESS =
  /^https:\/\/(?:[\w-]+\.(?:(?:openai|services\.ai)\.azure|api\.openai)\.com|api\.together\.ai)$/
/** These serve speech, vision and more as well. */
const SHARED_AZURE = /^https:\/\/[\w-]+\.(?:cognitiveservices\.azure|api\.cognitive\.microsoft)\.com$/

/** Without a path: whether any call to this origin could be one. */
export function isRouteless(origin: string, path = '/openai/'): boolean {
  return ROUTELESS.test(origin) || (path.startsWith('/openai/') && SHARED_AZURE.test(origin))
}

/**
 * Where calls are caught, `globalThis` has an `AsyncLocalStorage` under this name. It is true while a door
 * reaches the provider through the program's own client, and that call is not caught again.
 */
export const OWN_CALLS = Symbol.for('llm-reprise.own-calls')

export function ownCalls(): AsyncLocalStorage<true> | undefined {
  return (globalThis as { [OWN_CALLS]?: AsyncLocalStorage<true> })[OWN_CALLS]
}
