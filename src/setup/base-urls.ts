// Where a program's base-URL variables lead. A key must go only where the program would have sent it.
import { UsageError } from '../errors.ts'
import { BUILT_IN_UPSTREAMS, KEY_VARIABLES, listedOrigin } from '../upstream/providers.ts'
import { ALL_BUILT_IN } from '../upstream/routes.ts'
import {
  builtInRouteOf,
  givenUpstreams,
  knownAddresses,
  type RoutedSettings,
  withInferred,
} from './addresses.ts'
import type { DotEnv } from './dot-env.ts'
import { below, type Guesses, onProxy, outerRunOf, routedPath } from './outer-run.ts'

/** Variables that mean one address to different libraries, which send it the same key. */
interface Family {
  route: string
  /** We set these in any case. One that the user has not set follows the first that they have. */
  always?: string[]
  /** We set these only if the user has. */
  ifSet?: string[]
  /** What the default has after the route's built-in address. */
  suffix?: string
}

const FAMILIES: Family[] = [
  { route: 'openai', always: ['OPENAI_BASE_URL', 'OPENAI_API_BASE'], suffix: '/v1' },
  { route: 'anthropic', always: ['ANTHROPIC_BASE_URL'], ifSet: ['ANTHROPIC_API_URL', 'ANTHROPIC_API_BASE'] },
  { route: 'gemini', always: ['GOOGLE_GEMINI_BASE_URL'] },
  { route: 'vertex', always: ['GOOGLE_VERTEX_BASE_URL'] },
  { route: 'vertex', always: ['ANTHROPIC_VERTEX_BASE_URL'], suffix: '/v1' },
  { route: 'ollama', always: ['OLLAMA_HOST'] },
  { route: 'azure', ifSet: ['AZURE_OPENAI_ENDPOINT', 'AZURE_API_BASE'] },
  { route: 'azure', ifSet: ['AZURE_OPENAI_BASE_URL'], suffix: '/openai/v1' },
  { route: 'deepseek', ifSet: ['DEEPSEEK_BASE_URL', 'DEEPSEEK_API_BASE'] },
  { route: 'openrouter', ifSet: ['OPENROUTER_BASE_URL', 'OPENROUTER_API_BASE'], suffix: '/v1' },
  { route: 'groq', ifSet: ['GROQ_BASE_URL', 'GROQ_API_BASE'], suffix: '/v1' },
  { route: 'mistral', ifSet: ['MISTRAL_BASE_URL', 'MISTRAL_API_BASE'], suffix: '/v1' },
  { route: 'xai', ifSet: ['XAI_BASE_URL', 'XAI_API_BASE'], suffix: '/v1' },
  { route: 'together', ifSet: ['TOGETHER_BASE_URL'], suffix: '/v1' },
]

export class BaseUrls {
  /** With the upstreams and keys that the program would have used by itself. */
  readonly settings: RoutedSettings
  /** For each variable, the path on the proxy that stands for it. Undefined where it must stay unset. */
  readonly paths: Record<string, string | undefined> = {}
  /** Variables that we cannot set without risk. */
  readonly doubts: string[] = []
  /** Those that a strict run sets all the same, since its proxy sends nothing on. Node needs none. */
  readonly notForNode: string[] = []
  readonly guesses: Guesses = {}
  private readonly hasAzure: boolean
  private readonly own: RoutedSettings
  private readonly dotEnv: DotEnv
  private readonly given: Record<string, string>
  private readonly inferred: Record<string, string> = {}
  private readonly taken = new Set<string>()

  constructor(settings: RoutedSettings, dotEnv: DotEnv) {
    this.given = givenUpstreams(settings)
    this.own = { ...settings, upstream: this.given, inferredUpstreams: [] }
    this.dotEnv = dotEnv
    const { AZURE_OPENAI_ENDPOINT, AZURE_OPENAI_API_KEY, OPENAI_API_KEY } = dotEnv.visible
    // With Azure's key alone, the endpoint stands in the program's code.
    this.hasAzure = Boolean(
      AZURE_OPENAI_ENDPOINT || this.given.azure || (AZURE_OPENAI_API_KEY && !OPENAI_API_KEY),
    )
    for (const family of FAMILIES) this.route(family)
    if (this.given.azure) this.paths.AZURE_OPENAI_ENDPOINT ??= '/azure'
    const keys = dotEnv.all.flatMap((each) => KEY_VARIABLES.flatMap((name) => each[name]?.trim() || []))
    this.settings = withInferred(
      { ...this.own, credentials: [...settings.credentials, ...keys] },
      this.inferred,
    )
  }

  private route(family: Family): void {
    const { route, always = [], ifSet = [] } = family
    const names = [...always, ...ifSet]
    const values = names.map((name) => this.valueOf(name, this.dotEnv.visible[name], family))
    const first = values.find(Boolean)
    const isInDoubt = !this.given[route] && this.routeDoubtfulValues(names, family)
    // Azure's client refuses to start beside an OpenAI base URL.
    const isBesideAzure = route === 'openai' && this.hasAzure && !first
    for (const [i, name] of names.entries()) {
      const isUsual = values[i] || (always.includes(name) && !isBesideAzure)
      const isSafe = !isInDoubt || (values[i] && this.own.env[name])
      if (isUsual && (isSafe || this.own.mode === 'strict')) {
        this.paths[name] = this.pathFor(name, values[i] ?? first, family)
        if (!isSafe) this.notForNode.push(name)
      } else if (this.own.env[name]) this.paths[name] = undefined
    }
    const [variable = ''] = always
    const path = this.paths[variable]
    // Inside a run the built-in address reads as no value, even if the user named it.
    const outer = outerRunOf(this.own.env)
    const isGuess =
      !first && !this.given[route] && (!outer || Object.values(outer.guesses).includes(variable))
    if (path && isGuess) this.guesses[path.split('/')[1] as string] ??= variable
  }

  /** Ours would beat a value in a file that the program may load, and send that gateway's key elsewhere. */
  private routeDoubtfulValues(names: string[], family: Family): boolean {
    const { possible, visible } = this.dotEnv
    const before = this.doubts.length
    for (const [path, file] of possible) {
      for (const name of names) {
        if (
          this.own.env[name] !== undefined ||
          !URL.canParse(file[name] ?? '') ||
          file[name] === visible[name]
        )
          continue
        for (const each of [file[name], visible[name]]) {
          const address = this.valueOf(name, each, family)
          if (address) this.routeTo(address, `${name.toLowerCase()}.${Object.keys(this.inferred).length}`)
        }
        this.doubts.push(
          `${path} sets ${name}, and we cannot tell whether the program loads that file, so only its Node processes are routed there. Set ${name} in the environment to route all.`,
        )
      }
    }
    return this.doubts.length > before
  }

  /** A real address without a trailing slash. Undefined if it is unset, or only an outer run's default. */
  private valueOf(
    name: string,
    given: string | undefined,
    { route, suffix = '' }: Family,
  ): string | undefined {
    const text = given?.trim().replace(/\/+$/, '')
    if (!text) return undefined
    const outer = outerRunOf(this.own.env)
    const path = outer && onProxy(outer.url, text)?.replace(/^\/_reprise\/runs\/[^/]+/, '')
    if (outer && path) {
      const [, outerRoute = '', rest = ''] = /^\/([^/]*)(.*)$/.exec(path) ?? []
      const address = outer.inferred[outerRoute] ?? BUILT_IN_UPSTREAMS[outerRoute] ?? this.given[outerRoute]
      const value = address && address + rest
      return value === BUILT_IN_UPSTREAMS[route] + suffix ? undefined : value
    }
    const address = name === 'OLLAMA_HOST' ? ollamaAddress(text) : text
    if (/^https?:\/\//i.test(address) && URL.canParse(address)) return address
    // The value is not quoted: it may hold a password.
    throw new UsageError(`${name} is not a URL that starts with http:// or https://. Correct it or unset it.`)
  }

  private pathFor(name: string, value: string | undefined, { route, suffix = '' }: Family): string {
    const isFirst = !this.taken.has(route)
    this.taken.add(route)
    const builtIn = BUILT_IN_UPSTREAMS[route]
    const rest =
      value && builtIn ? below(builtIn, value.replace(/^https:\/\/[^/]+/, listedOrigin)) : undefined
    if (!value || rest !== undefined || this.given[route])
      return `/${this.inferred[route] ? builtInRouteOf(route) : route}${rest ?? suffix}`
    return `/${this.routeTo(value, isFirst ? route : name.toLowerCase())}`
  }

  private routeTo(value: string, name: string): string {
    // It may be another built-in provider's address, for which an option names a stand-in.
    const [, other = '', rest] =
      /^\/([^/?]*)(.*)$/.exec(routedPath(knownAddresses(this.own), value) ?? '') ?? []
    const standIn = other && (this.given[other] ?? this.given[ALL_BUILT_IN])
    const address = standIn ? standIn.replace(/\/+$/, '') + rest : value
    const isRouteName = !name.includes('_')
    const existing = isRouteName
      ? undefined
      : Object.keys(this.inferred).find((each) => this.inferred[each] === address)
    if (!existing) this.inferred[name] = address
    return existing ?? name
  }
}

/** As Ollama's clients read it: a bare host has Ollama's port, and the address to listen on means this machine. */
function ollamaAddress(host: string): string {
  const url = URL.parse(host.includes('://') ? host : `http://${host.replace(/^:/, '127.0.0.1:')}`)
  if (!url) return host
  if (!host.includes('://') && !/:\d+(?:\/|$)/.test(host)) url.port = '11434'
  if (url.hostname === '0.0.0.0' || url.hostname === 'localhost') url.hostname = '127.0.0.1'
  return url.href.replace(/\/$/, '')
}
