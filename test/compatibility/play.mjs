// Plays one session through the built package. It uses only the public interface, and none of the other tests' helpers.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

const HERE = fileURLToPath(new URL('.', import.meta.url))
export const FIXTURES = join(HERE, 'fixtures')
const CLI = join(HERE, '../../dist/cli.cjs')
/** Part of every key. Nothing listens there: a replay calls no provider, and recording goes through HTTP_PROXY. */
const PROVIDER_URL = 'http://127.0.0.1:9'

async function isolated(variables, work) {
  const state = mkdtempSync(join(tmpdir(), 'reprise-test-'))
  const env = {
    PATH: dirname(process.execPath) + delimiter + process.env.PATH,
    REPRISE_STATE_DIR: state,
    REPRISE_UPSTREAM: `*=${PROVIDER_URL},lab=${PROVIDER_URL}`,
    PROVIDER_URL,
    ...variables,
  }
  return work({ cwd: HERE, env }).finally(() => rmSync(state, { recursive: true, force: true }))
}

async function node(args, options, input) {
  const running = promisify(execFile)(process.execPath, args, options)
  running.child.stdin.end(input)
  return JSON.parse((await running).stdout)
}

/** Gives the answers. `folder` holds the session's cache. */
export function play({ door, cache, env, calls }, folder, variables) {
  const input = JSON.stringify({ door, calls })
  return isolated({ REPRISE_CACHE: join(folder, cache), ...env, ...variables }, async (options) => {
    const before =
      { run: [CLI, 'run', '--', 'node'], register: ['--import', 'llm-reprise/register'] }[door] ?? []
    if (door !== 'proxy') return node([...before, 'client.mjs'], options, input)
    const server = spawn(process.execPath, [CLI, 'serve', '--port', '0'], options)
    const closed = once(server, 'close')
    try {
      return await node(['client.mjs'], { ...options, env: { PROXY_URL: await addressOf(server) } }, input)
    } finally {
      server.kill()
      await closed
    }
  })
}

function addressOf(server) {
  let printed = ''
  return new Promise((resolve, reject) => {
    server.on('close', () => reject(new Error(printed)))
    for (const stream of [server.stdout, server.stderr]) {
      stream.on('data', (text) => {
        const found = /(http:\/\/127\.0\.0\.1:\d{2,})\s/.exec((printed += text))
        if (found) resolve(found[1])
      })
    }
  })
}

export const verify = (cache) =>
  isolated({}, (options) => node([CLI, 'verify', '--json', '--fail-on-edits', '--cache', cache], options))
