// Installs what is missing, then builds. A global install from git runs this without dev dependencies.
import { execSync } from 'node:child_process'
import { existsSync } from 'node:fs'

const root = new URL('..', import.meta.url)

if (!existsSync(new URL('node_modules/rolldown', root))) {
  execSync('npm ci --include=dev --ignore-scripts --global=false --prefix . --loglevel=error', {
    cwd: root,
    stdio: ['ignore', process.stderr, process.stderr],
  })
}
await import('./build.mjs')
