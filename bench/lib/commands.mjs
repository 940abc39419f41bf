// Runs reprise's commands, and measures the time and peak memory of each.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { drive, serialise } from './driver.mjs'
import { MB } from './measure.mjs'
import { CLI, startNode } from './processes.mjs'

export const COMMAND_LIMIT_MS = 900_000
// Not `maxRSS`, which a process inherits from its parent.
const PRINT_USAGE = `process.on('exit', () => {
  const { user, system } = process.cpuUsage()
  console.error('CPU:', user + system)
  if (process.platform === 'linux') console.error(require('node:fs').readFileSync('/proc/self/status', 'utf8'))
})`
const SHOW_URL_AND_WAIT = `
  process.on('SIGTERM', () => process.exit())
  console.log(process.env.OPENAI_BASE_URL)
  setTimeout(() => {}, ${COMMAND_LIMIT_MS})`

/** The commands share a state directory, so each finds the logs and the index that those before it left. */
export class Commands {
  #bench
  #preload

  constructor(bench) {
    this.#bench = bench
    this.env = bench.env()
    this.#preload = join(bench.tempDir('preload'), 'peak.cjs')
    writeFileSync(this.#preload, PRINT_USAGE)
  }

  /** Runs a command with --json. Resolves to `{ result, ms, cpuMs, peakMb }`. */
  async json(...args) {
    const { stdout, ...figures } = await this.#ended(this.#start([...args, '--json']), args[0])
    return { result: JSON.parse(stdout), ...figures }
  }

  /** Sends a workload's calls through `reprise run`. The time is that of the closing report alone. */
  async run(flags, { calls, connections }, status) {
    const child = this.#start(['run', ...flags, '--', process.execPath, '-e', SHOW_URL_AND_WAIT])
    const { port, pathname } = new URL(await child.firstOutput())
    await drive(Number(port), serialise(calls, port, pathname.replace(/\/v1$/, '')), connections)
    return this.#stopped(child, 'run', status)
  }

  /** Starts the inspector and asks it for `paths` in turn. The time is from its start to the last answer. */
  async ui(flags, paths) {
    const child = this.#start(['ui', ...flags, '--port', '0', '--json'])
    const { url, link } = JSON.parse(await child.firstOutput())
    const headers = { authorization: `Bearer ${new URL(link).hash.slice(1)}` }
    for (const path of paths) {
      const response = await fetch(`${url}/api${path}`, { headers })
      const body = Buffer.from(await response.arrayBuffer())
      if (!response.ok) throw new Error(`the inspector refused ${path}: ${body.toString()}`)
    }
    const ms = performance.now() - child.startedAt
    return { ...(await this.#stopped(child, 'ui')), ms }
  }

  #start(args) {
    const node = ['--require', this.#preload, ...this.#bench.profileArgs(args[0])]
    return startNode([...node, CLI, ...args], { env: this.env, timeout: COMMAND_LIMIT_MS })
  }

  async #stopped(child, name, status) {
    const stoppedAt = performance.now()
    process.kill(child.pid)
    return { ...(await this.#ended(child, name, status)), ms: performance.now() - stoppedAt }
  }

  async #ended(child, name, expected = 0) {
    const { status, ms, stdout, stderr } = await child.exited
    if (status !== expected) throw new Error(`${name} exited with ${status}: ${stderr}`)
    const figure = (label) => Number(new RegExp(`^${label}:\\s*(\\d+)`, 'm').exec(stderr)?.[1])
    return { stdout, stderr, ms, cpuMs: figure('CPU') / 1000, peakMb: (figure('VmHWM') * 1024) / MB }
  }
}
