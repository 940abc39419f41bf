import { execSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { fromRoot } from './processes.mjs'

const manifest = (folder) => JSON.parse(readFileSync(fromRoot(`${folder}/package.json`), 'utf8'))

function isInstalled([name, version]) {
  const folder = `bench/node_modules/${name}`
  return existsSync(fromRoot(`${folder}/package.json`)) && manifest(folder).version === version
}

/** Installs the locked peers unless they are there. */
export function installPeers() {
  if (Object.entries(manifest('bench').dependencies).every(isInstalled)) return
  console.error('Installing the peers in bench/node_modules')
  execSync('npm ci --ignore-scripts --prefix . --loglevel=error', {
    cwd: fromRoot('bench'),
    stdio: ['ignore', process.stderr, process.stderr],
  })
}
