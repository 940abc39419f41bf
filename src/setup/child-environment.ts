// How `reprise run` puts itself between a program and its providers.
import { existsSync, readFileSync } from 'node:fs'
import { parseEnv } from 'node:util'
import type { Run } from '../engine/run.ts'
import type { Environment } from '../key/values.ts'
import { KEY_VARIABLES, PLACEHOLDER_KEY } from '../upstream/providers.ts'
import type { Settings } from './settings.ts'

/** Each route's base-URL variables, with what the SDKs' default has after the route's built-in address. */
const BASE_URLS = [
  { route: 'openai', variables: ['OPENAI_BASE_URL', 'OPENAI_API_BASE'], suffix: '/v1' },
  { route: 'anthropic', variables: ['ANTHROPIC_BASE_URL'], suffix: '' },
  { route: 'gemini', variables: ['GOOGLE_GEMINI_BASE_URL'], suffix: '' },
]
/** SDKs refuse to start without these. */
const REQUIRED_KEYS = [
  'OPENAI_API_KEY',
  'ANTHROPIC_API_KEY',
  'GEMINI_API_KEY',
  'GOOGLE_GENERATIVE_AI_API_KEY',
]

export class ChildEnvironment {
  /** With the upstreams and keys that the program would have used by itself. */
  readonly settings: Settings
  /** The environment over `./.env`, which the program may load later without replacing what we set. */
  private readonly visible: Environment
  private readonly basePaths: Record<string, string> = {}

  constructor(settings: Settings) {
    const dotEnv = existsSync('.env') ? parseEnv(new TextDecoder().decode(readFileSync('.env'))) : {}
    this.visible = { ...dotEnv, ...settings.env }
    const upstream = { ...settings.upstream }
    for (const { route, variables, suffix } of BASE_URLS) {
      const own = upstream[route] ? undefined : variables.map((name) => this.visible[name]).find(Boolean)
      if (own) upstream[route] = own
      for (const name of variables) this.basePaths[name] = `/${route}${own ? '' : suffix}`
    }
    const keys = KEY_VARIABLES.flatMap((name) => (dotEnv as Environment)[name] || [])
    this.settings = { ...settings, upstream, credentials: [...settings.credentials, ...keys] }
  }

  variables(proxyUrl: string, run: Run): Environment {
    const env: Environment = {
      ...this.settings.env,
      REPRISE_URL: proxyUrl,
      REPRISE_RUN_ID: run.values.runId?.[0],
    }
    for (const [name, path] of Object.entries(this.basePaths)) env[name] = proxyUrl + path
    const direct = env.no_proxy || env.NO_PROXY
    env.NO_PROXY = env.no_proxy = direct === '*' ? direct : [direct, '127.0.0.1'].filter(Boolean).join(',')
    if (run.startedStrict) {
      for (const name of KEY_VARIABLES)
        if (this.visible[name] || REQUIRED_KEYS.includes(name)) env[name] = PLACEHOLDER_KEY
    }
    return env
  }
}
