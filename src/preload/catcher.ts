// Which of a program's requests are calls to a provider, and where they go in its place.
import { isRouteless, type KnownAddress, routedPath } from '../setup/outer-run.ts'
import { listedOrigin } from '../upstream/providers.ts'

/** Its requests are signed, so they cannot be cached. Only strict mode stops them. */
const BEDROCK = /^https:\/\/bedrock-(?:agent-)?runtime(?:-fips)?\.[\w-]+\.amazonaws\.com(?=[/?]|$)/

export interface CatcherOptions {
  addresses: readonly KnownAddress[]
  strict: boolean
  /** Takes the calls that have a route. Without it they all go to `fetch`. */
  proxyUrl?: string
  /** Where a door's own call to this URL goes. */
  upstreamUrl?(this: void, url: string): Promise<string>
  /** An engine in this process. */
  fetch: typeof fetch
}

export class Catcher {
  readonly options: CatcherOptions
  private readonly origins: Set<string | undefined>

  constructor(options: CatcherOptions) {
    this.options = options
    this.origins = new Set(options.addresses.map(([address]) => /^\w+:\/\/[^/]+/.exec(address)?.[0]))
  }

  /** Whether a connection to this origin could carry a call. */
  watches(origin: string): boolean {
    return this.origins.has(listedOrigin(origin)) || this.isRouteless(origin)
  }

  /** A URL on the proxy, `engine` for `fetch`, or undefined for a request that is left alone. */
  destination(url: URL): URL | 'engine' | undefined {
    const { addresses, proxyUrl } = this.options
    const path = routedPath(addresses, listedOrigin(url.origin) + url.pathname + url.search)
    if (path) return proxyUrl ? new URL(proxyUrl + path) : 'engine'
    // No request can choose a host at the proxy, so these stay in the process that chose one.
    return this.isRouteless(url.origin, url.pathname) ? 'engine' : undefined
  }

  private isRouteless(origin: string, path?: string): boolean {
    return isRouteless(origin, path) || (this.options.strict && BEDROCK.test(origin))
  }
}
