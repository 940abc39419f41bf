// Targets that are servers. A target is `{ name, run, ours?, rewrites? }`; README.md describes them.
import { join } from 'node:path'
import { drive, serialise } from '../lib/driver.mjs'
import { usageOf } from '../lib/measure.mjs'
import { installPeers } from '../lib/peers.mjs'
import { CLI, freePort, fromRoot, startNode, TIME_LIMIT_MS, untilListening } from '../lib/processes.mjs'

async function measure(server, work) {
  const idle = usageOf(server.pid)
  const outcome = await work()
  const { peakMb, cpuMs } = usageOf(server.pid)
  return { ...outcome, peakMb, cpuMs: cpuMs - idle.cpuMs }
}

/** A target that starts `node ...args(job)` afresh for each phase and drives it over raw sockets. */
export function serverTarget({ args, prefix = () => '', env, ...traits }) {
  async function run(job) {
    const { bench, workload, calls } = job
    const port = await freePort()
    const requests = serialise(calls, port, prefix(workload))
    const command = await args({ ...job, port: String(port) })
    const server = startNode(command, { env: bench.env(env), cwd: bench.tempDir('cwd') })
    try {
      await untilListening(server, port)
      const { firstAt, ...figures } = await measure(server, () => drive(port, requests, workload.connections))
      return { ...figures, firstMs: firstAt - server.startedAt }
    } finally {
      await server.stop()
    }
  }
  return { ...traits, run }
}

export const floor = serverTarget({
  name: 'floor',
  ours: true,
  args({ phase, port, store, upstream }) {
    const command = [fromRoot('bench/processes/floor.mjs'), port, join(store, 'answers')]
    return phase === 'record' ? [...command, upstream] : command
  },
})

/** `chunkSize` is how many characters of a replayed text go into one event. */
export const aimockWith = (name, chunkSize) =>
  serverTarget({
    name,
    rewrites: true,
    args({ phase, workload, port, store, upstream }) {
      installPeers()
      const program = fromRoot('bench/node_modules/@copilotkit/aimock/dist/cli.js')
      const quiet = ['--journal-max', '1', '--log-level', 'silent']
      const record = ['--record', `--provider-${workload.route}`, upstream]
      const replay = ['--strict', '--replay-speed', '1e9', '--chunk-size', `${chunkSize}`]
      return [
        program,
        '--port',
        port,
        '--fixtures',
        store,
        ...quiet,
        ...(phase === 'record' ? record : replay),
      ]
    },
  })

export const aimock = aimockWith('aimock', 1_000_000)

/** Recording uses the default mode, as users do. */
export const modeOf = (phase) => (phase === 'record' ? 'read-write' : 'strict')

/** The start of a command line that runs reprise for a job. */
function repriseCommand(command, name, { bench, workload, phase, upstream }, cache) {
  const node = bench.profileArgs(`${workload.name}-${name}-${phase}`)
  const route = `${workload.route}=${upstream}`
  return [...node, CLI, command, '--cache', cache, '--mode', modeOf(phase), '--upstream', route]
}

/** `reprise serve`. `cache(job)` gives --cache, by default the job's directory; `flags(job)` adds options. */
export function repriseServe({ name = 'reprise', cache = ({ store }) => store, flags = () => [], env } = {}) {
  const args = (job) => [...repriseCommand('serve', name, job, cache(job)), '--port', job.port, ...flags(job)]
  return serverTarget({ name, ours: true, prefix: (workload) => `/${workload.route}`, args, env })
}

export const reprise = repriseServe()

const SHOW_URL_AND_WAIT = `console.log(process.env.REPRISE_URL); setTimeout(() => {}, ${TIME_LIMIT_MS})`

/** `reprise run`, in the directory that `workspaces` gives for each phase. The driver stands in for its child. */
export function repriseRun({ name, workspaces, rewrites }) {
  async function run(job) {
    const { bench, workload, calls, phase, store } = job
    const command = [
      ...repriseCommand('run', name, job, store),
      '--',
      process.execPath,
      '-e',
      SHOW_URL_AND_WAIT,
    ]
    const server = startNode(command, { env: bench.env(), cwd: workspaces[phase] })
    try {
      const { port, pathname } = new URL(await server.firstOutput())
      const requests = serialise(calls, port, `${pathname.replace(/\/$/, '')}/${workload.route}`)
      return await measure(server, () => drive(Number(port), requests, workload.connections))
    } finally {
      await server.stop()
    }
  }
  return { name, ours: true, rewrites, run }
}
