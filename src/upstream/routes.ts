import { RepriseError, UsageError } from '../errors.ts'
import { BUILT_IN_UPSTREAMS, regionalOrigin } from './providers.ts'

export interface Route {
  name: string
  origin: string
  /** Without a trailing slash. */
  basePath: string
  /** Without the question mark. */
  query: string
  /** Replaces the client's `authorization` header. */
  authorization?: string | undefined
  /** The longest silence from the provider. Without it the client's own patience decides. */
  timeoutMs?: number | undefined
}

export interface Target {
  route: Route | undefined
  url: string
  path: string
}

/** As an upstream's name: stands in for every built-in address. */
export const ALL_BUILT_IN = '*'

export function parseRoute(name: string, address: string): Route {
  if (name !== ALL_BUILT_IN && !/^[A-Za-z0-9][\w.-]*$/.test(name)) {
    throw new UsageError(`"${name}" cannot name an upstream. Use letters, digits, "-", "_" and ".".`)
  }
  const url = URL.parse(address)
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    // The address is not quoted: it may hold a password.
    throw new UsageError(`The upstream "${name}" needs a URL that starts with http:// or https://.`)
  }
  const userInfo = url.username || url.password ? decodeURIComponent(`${url.username}:${url.password}`) : ''
  return {
    name,
    origin: url.origin,
    basePath: url.pathname.replace(/\/+$/, ''),
    query: url.search.slice(1),
    authorization: userInfo ? `Basic ${Buffer.from(userInfo).toString('base64')}` : undefined,
  }
}

const DOT_SEGMENT = /[/\\](?:\.|%2e){1,2}(?:[/\\]|$)/i

/** The only hosts that a request to the proxy can reach. */
export class Routes {
  private readonly routes = new Map<string, Route>()

  constructor(upstreams: Readonly<Record<string, string>>) {
    const { [ALL_BUILT_IN]: standIn, ...given } = upstreams
    for (const [name, address] of Object.entries(BUILT_IN_UPSTREAMS))
      this.set(parseRoute(name, standIn ?? address))
    for (const [name, address] of Object.entries(given)) this.set(parseRoute(name, address))
  }

  set(route: Route): void {
    this.routes.set(route.name, route)
  }

  get(name: string): Route | undefined {
    return this.routes.get(name)
  }

  all(): Route[] {
    return [...this.routes.values()]
  }

  /** `/NAME/rest?query` goes to that route's `URL/rest?query`. */
  resolve(requested: string): Target {
    const mark = requested.indexOf('?')
    const path = mark < 0 ? requested : requested.slice(0, mark)
    const slash = path.indexOf('/', 1)
    const name = path.slice(1, slash < 0 ? undefined : slash)
    const route = path.startsWith('/') ? this.routes.get(name) : undefined
    if (!route) {
      const known = [...this.routes.keys()].join(', ')
      const remedy = `Start the path with one of ${known}, or add a route with --upstream NAME=URL.`
      throw new RepriseError(
        'reprise_unknown_route',
        `There is no route "${name.slice(0, 40)}". ${remedy}`,
        404,
      )
    }
    return targetOf(route, slash < 0 ? '' : path.slice(slash), mark < 0 ? '' : requested.slice(mark + 1))
  }
}

export function targetOf(route: Route, rest: string, query: string): Target {
  if (DOT_SEGMENT.test(rest)) {
    throw new RepriseError('reprise_bad_path', 'The path has a "." or ".." segment. Send it resolved.')
  }
  const path = route.basePath + withOneVersion(route, rest) || '/'
  const fullQuery = route.query && query ? `${route.query}&${query}` : route.query || query
  return { route, path, url: regionalOrigin(route.origin, path) + path + (fullQuery && `?${fullQuery}`) }
}

/** Clients disagree on whether a base URL holds `/v1`. Either way a call has one destination, and so one key. */
function withOneVersion({ name, basePath }: Route, rest: string): string {
  if (basePath.endsWith('/v1')) return rest.startsWith('/v1/') ? rest.slice('/v1'.length) : rest
  return name === 'anthropic' && rest.startsWith('/messages') ? `/v1${rest}` : rest
}
