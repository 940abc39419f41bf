// Runs before every test file, so that no test reads the developer's settings or reaches a real provider.
import { join } from 'node:path'
import { afterAll, beforeEach } from 'vitest'
import { cleanUpFromHere } from './clean-up.ts'
import { tempDir } from './files.ts'
import { CLOSED_URL } from './http.ts'

const OUTSIDE_SETTINGS = [
  /^(REPRISE|RERUN|MAS|DSH)_/,
  /^(OPENAI|AZURE_OPENAI|ANTHROPIC|GEMINI|GOOGLE|OLLAMA|AWS)_/,
  /_(API_KEY|API_BASE|BASE_URL|AUTH_TOKEN)$/,
  /^(npm_config_)?((https?|all|no)_)?proxy$/i,
  /^FORCE_COLOR$/,
]

for (const name of Object.keys(process.env)) {
  if (OUTSIDE_SETTINGS.some((pattern) => pattern.test(name))) delete process.env[name]
}

afterAll(cleanUpFromHere())
beforeEach(() => cleanUpFromHere())

const home = tempDir()
process.env.XDG_STATE_HOME = join(home, 'state')
process.env.XDG_CONFIG_HOME = join(home, 'config')
process.env.XDG_CACHE_HOME = join(home, 'cache')
process.env.REPRISE_UPSTREAM = `*=${CLOSED_URL}`
