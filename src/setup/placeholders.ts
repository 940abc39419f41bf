// In strict mode provider keys become placeholders, so that SDKs start and nothing can be billed.
import type { Environment } from '../key/values.ts'
import { KEY_VARIABLES, PLACEHOLDER_KEY } from '../upstream/providers.ts'
import type { DotEnv } from './dot-env.ts'
import type { Instance } from './instance.ts'

interface Provider {
  /** What its SDKs refuse to start without. */
  needs: string[]
  /** Other credentials that they take. A placeholder beside one could be picked in its place. */
  takes: string[]
}

const PROVIDERS: Record<string, Provider> = {
  openai: { needs: ['OPENAI_API_KEY'], takes: [] },
  anthropic: { needs: ['ANTHROPIC_API_KEY'], takes: ['ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_OAUTH_TOKEN'] },
  gemini: { needs: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY'], takes: ['GOOGLE_API_KEY'] },
  azure: { needs: ['AZURE_OPENAI_API_KEY'], takes: ['AZURE_OPENAI_AD_TOKEN', 'AZURE_API_KEY'] },
}

export function hasAnyKey({ all }: DotEnv): boolean {
  return KEY_VARIABLES.some((name) => all.some((each) => each[name]))
}

/** For every key that is set, and for each of `wanted` that has none. */
export function placeholders(
  dotEnv: DotEnv,
  wanted: readonly string[] = Object.keys(PROVIDERS),
): Environment {
  const { all, visible } = dotEnv
  const isSet = (name: string): boolean => all.some((each) => each[name])
  // CI gives an empty value for a secret that it withholds.
  const names = KEY_VARIABLES.filter(hasAnyKey(dotEnv) ? isSet : (name) => visible[name] === '')
  for (const route of wanted) {
    const { needs, takes } = PROVIDERS[route] as Provider
    const isUsable = route !== 'azure' || visible.AZURE_OPENAI_ENDPOINT
    if (isUsable && ![...needs, ...takes].some(isSet)) names.push(...needs)
  }
  return Object.fromEntries(names.map((name) => [name, PLACEHOLDER_KEY]))
}

const MOST_SAMPLED = 200

/**
 * The providers that the cache has recordings of, from a sample. Undefined if it cannot tell.
 * Many programs pick the first provider that has a key, so a needless placeholder would change their requests.
 */
export async function recordedProviders({ recordings, routes }: Instance): Promise<string[] | undefined> {
  const destinations = new Map<string, string | undefined>()
  let sampled = 0
  for await (const { id } of recordings.list()) {
    const entry = await recordings.entry(id)
    const kind = `${entry?.protocol} ${entry?.model}`
    if (!destinations.has(kind)) destinations.set(kind, (await recordings.request(id))?.destination)
    if (++sampled === MOST_SAMPLED) break
  }
  if (sampled === 0) return undefined
  return Object.keys(PROVIDERS).filter((name) => {
    const route = routes.get(name)
    const protocol = name === 'azure' ? 'openai' : name
    return [...destinations].some(
      ([kind, destination]) =>
        route && kind.startsWith(protocol) && (destination?.startsWith(route.origin) ?? true),
    )
  })
}
