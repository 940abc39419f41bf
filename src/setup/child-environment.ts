// How `reprise run` puts itself between a program and its providers.
import { createRequire } from 'node:module'
import { dirname, join, resolve } from 'node:path'
import type { Run } from '../engine/run.ts'
import type { Environment } from '../key/values.ts'
import { PLACEHOLDER_KEY } from '../upstream/providers.ts'
import { givenUpstreams, inferredUpstreams, knownAddresses } from './addresses.ts'
import type { BaseUrls } from './base-urls.ts'
import type { DotEnv } from './dot-env.ts'
import type { Instance } from './instance.ts'
import { OPTION_RULES, type OptionName, variableOf } from './options.ts'
import { OUTER_RUN_VARIABLE, type OuterRun, outerRunOf } from './outer-run.ts'
import { placesOf } from './pipeline.ts'
import { hasAnyKey, placeholders, recordedProviders } from './placeholders.ts'

export interface ChildSetting {
  instance: Instance
  run: Run
  proxyUrl: string
  baseUrls: BaseUrls
  dotEnv: DotEnv
  /** The command line's own, as given. */
  flags: Record<string, unknown>
  clockOffsetMs: number | undefined
  modeFile: string
}

export async function childEnvironment(setting: ChildSetting): Promise<Environment> {
  const { instance, run, proxyUrl, baseUrls, clockOffsetMs } = setting
  const { settings } = instance
  const outer: OuterRun = {
    url: proxyUrl,
    command: run.command,
    strict: run.startedStrict,
    workspace: run.values.workspace?.[0],
    inferred: inferredUpstreams(settings),
    guesses: baseUrls.guesses,
    notForNode: baseUrls.notForNode,
    modeFiles: [...(outerRunOf(settings.env)?.modeFiles ?? []), setting.modeFile],
    addresses: knownAddresses(settings),
    clockOffsetMs,
  }
  const env: Environment = {
    ...settings.env,
    ...(await inheritedOptions(setting)),
    ...(await keys(setting)),
    REPRISE_URL: proxyUrl,
    REPRISE_RUN_ID: run.values.runId?.[0] ?? settings.env.REPRISE_RUN_ID,
    [OUTER_RUN_VARIABLE]: JSON.stringify(outer),
    NODE_OPTIONS: withPreload(settings.env.NODE_OPTIONS),
  }
  for (const [name, path] of Object.entries(baseUrls.paths)) env[name] = path && proxyUrl + path
  const { no_proxy: lower, NO_PROXY: upper } = setting.dotEnv.visible
  env.no_proxy = withLoopback(lower || upper)
  env.NO_PROXY = withLoopback(upper || lower)
  return env
}

/** A door inside the run takes our options as its defaults, from whichever directory it works in. */
async function inheritedOptions({ instance: { settings }, flags }: ChildSetting): Promise<Environment> {
  const places = await placesOf(settings)
  const cache = places.cache as string | undefined
  const options: Record<string, unknown> = {
    ...flags,
    report: undefined,
    cache: cache && (cache.includes('://') ? cache : resolve(cache)),
    workspace: settings.workspace && resolve(settings.workspace),
    anchor: places.anchor,
    upstream: flags.upstream && Object.entries(givenUpstreams(settings)).map((pair) => pair.join('=')),
  }
  const names = (Object.keys(OPTION_RULES) as OptionName[]).filter((name) => options[name] !== undefined)
  return Object.fromEntries(names.map((name) => [variableOf(name), [options[name]].flat().join('\n')]))
}

async function keys({ instance, run, dotEnv }: ChildSetting): Promise<Environment> {
  if (!run.startedStrict) {
    // The route's own key replaces it.
    const isKeyed =
      instance.routes.get('openai')?.authorization && !dotEnv.all.some((each) => each.OPENAI_API_KEY)
    return isKeyed ? { OPENAI_API_KEY: PLACEHOLDER_KEY } : {}
  }
  const wanted = hasAnyKey(dotEnv) ? await recordedProviders(instance).catch(() => undefined) : undefined
  const env = placeholders(dotEnv, wanted)
  // A key may also stand under a name that only the program or a manifest knows.
  const { credentials } = run.tokenizer()
  for (const [name, value] of Object.entries(dotEnv.visible))
    if (value && credentials.includes(value.trim())) env[name] = PLACEHOLDER_KEY
  return env
}

function withLoopback(hosts = ''): string {
  const isCovered = hosts.trim() === '*' || hosts.split(/[,\s]+/).includes('127.0.0.1')
  return isCovered ? hosts : [hosts, '127.0.0.1'].filter(Boolean).join(',')
}

/** First, so that the user's own preloads see the routing and the clock. */
function withPreload(options = ''): string {
  const built = dirname(createRequire(import.meta.url).resolve('llm-reprise/register'))
  const preload = `--require "${join(built, 'preload.cjs').replace(/["\\]/g, '\\$&')}"`
  return options.includes(preload) ? options : `${preload} ${options}`.trim()
}
