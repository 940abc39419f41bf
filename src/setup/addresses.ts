// From the address that a program calls to the upstream that the call goes to.
import type { Environment } from '../key/values.ts'
import { BUILT_IN_UPSTREAMS, listedOrigin } from '../upstream/providers.ts'
import { ALL_BUILT_IN, parseRoute, Routes, type Target, targetOf } from '../upstream/routes.ts'
import { isRouteless, type KnownAddress, onProxy, outerRunOf, routedPath } from './outer-run.ts'
import { resolveSettings, type Settings } from './settings.ts'

export interface RoutedSettings extends Settings {
  /** The names in `upstream` that come from base-URL variables, not from an option. */
  inferredUpstreams?: string[]
}

/** Any development server may listen at these routes' built-in addresses. */
const ON_COMMON_PORTS = new Set(['vllm', 'llamacpp'])

/**
 * Takes `inferred` as the upstreams that no option names. A built-in address keeps a route of its own,
 * so that a call to it never carries the provider's key to a gateway.
 */
export function withInferred(settings: RoutedSettings, inferred: Record<string, string>): RoutedSettings {
  const given = givenUpstreams(settings)
  const added: Record<string, string> = {}
  for (const [name, address] of Object.entries({ ...inferredUpstreams(settings), ...inferred })) {
    if (given[name]) continue
    added[name] = address
    const builtIn = BUILT_IN_UPSTREAMS[name]
    if (builtIn) added[builtInRouteOf(name)] = given[ALL_BUILT_IN] ?? builtIn
  }
  return { ...settings, upstream: { ...added, ...given }, inferredUpstreams: Object.keys(added) }
}

/** Those from `--upstream`, its option and its variable. */
export function givenUpstreams({
  upstream = {},
  inferredUpstreams: names,
}: RoutedSettings): Record<string, string> {
  return Object.fromEntries(Object.entries(upstream).filter(([name]) => !names?.includes(name)))
}

export function inferredUpstreams({
  upstream = {},
  inferredUpstreams: names,
}: RoutedSettings): Record<string, string> {
  return Object.fromEntries(Object.entries(upstream).filter(([name]) => names?.includes(name)))
}

export function builtInRouteOf(name: string): string {
  return `${name}.built-in`
}

/** A door inside `reprise run` has the outer proxy's routes, and is strict if that run is. */
export function insideOuterRun(settings: RoutedSettings): RoutedSettings {
  const outer = outerRunOf(settings.env)
  if (!outer) return settings
  return { ...withInferred(settings, outer.inferred), ...(outer.strict && { mode: 'strict' }) }
}

/** Longest first. Without `onCommonPorts`, only those where nothing but a provider can be. */
export function knownAddresses(settings: RoutedSettings, onCommonPorts = false): KnownAddress[] {
  const { upstream = {}, inferredUpstreams: inferred = [] } = settings
  const known: KnownAddress[] = []
  for (const [name, address] of Object.entries(BUILT_IN_UPSTREAMS)) {
    if (ON_COMMON_PORTS.has(name) && !onCommonPorts && !upstream[name]) continue
    const route = inferred.includes(name) ? builtInRouteOf(name) : name
    for (const each of new Set([address, address.replace('127.0.0.1', 'localhost')]))
      known.push([each, route])
  }
  for (const [name, address] of Object.entries(upstream)) {
    const { origin, basePath, query } = parseRoute(name, address)
    // A route would add its query to a call that already has it.
    if (name !== ALL_BUILT_IN && !query) known.push([origin + basePath, name])
  }
  return known.sort((a, b) => b[0].length - a[0].length)
}

/** For doors that are given whole URLs. A call gets the same target, and so the same key, as through a proxy. */
export class Addresses {
  private readonly routes: Routes
  private readonly known: KnownAddress[]
  private readonly outerUrl: string | undefined
  private readonly standIn: string | undefined

  /** `settings` have been through `insideOuterRun`. */
  constructor({ settings, routes }: { settings: RoutedSettings; routes: Routes }) {
    this.routes = routes
    this.known = knownAddresses(settings, true)
    this.outerUrl = outerRunOf(settings.env)?.url
    this.standIn = settings.upstream?.[ALL_BUILT_IN]
  }

  /** Undefined for what is not the engine's business: another scheme, or the outer proxy's own paths. */
  target({ protocol, origin, pathname, search }: URL): Target | undefined {
    if (protocol !== 'http:' && protocol !== 'https:') return undefined
    const url = origin + pathname + search
    const path =
      (this.outerUrl && onProxy(this.outerUrl, url)) ||
      routedPath(this.known, listedOrigin(origin) + pathname + search)
    if (path) return path.startsWith('/_reprise/') ? undefined : this.routes.resolve(path)
    if (this.standIn && isRouteless(origin, pathname))
      return targetOf(parseRoute(ALL_BUILT_IN, this.standIn), pathname, search.slice(1))
    return { route: undefined, url, path: pathname }
  }
}

/** Where a door inside a run would send a call to `url`. */
export function upstreamUrl(env: Environment, url: string): string {
  const settings = insideOuterRun(resolveSettings({}, env))
  const addresses = new Addresses({ settings, routes: new Routes(settings.upstream ?? {}) })
  return addresses.target(new URL(url))?.url ?? url
}
