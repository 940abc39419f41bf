// Targets that are servers. A target is `{ name, run, ours?, rewrites? }`; README.md describes them.
import { join } from 'node:path'
import { drive, serialise } from '../lib/driver.mjs'
import { usageOf } from '../lib/measure.mjs'
import { installPeers } from '../lib/peers.mjs'
import { CLI, freePort, fromRoot, startNode, untilListening } from '../lib/processes.mjs'

/** A target that starts `node ...args(job)` afresh for each phase and drives it over raw sockets. */
export function serverTarget({ args, prefix = () => '', ...traits }) {
  async function run(job) {
    const { bench, workload, calls } = job
    const port = await freePort()
    const requests = serialise(calls, port, prefix(workload))
    const command = await args({ ...job, port: String(port) })
    const server = startNode(command, { env: bench.env(), cwd: bench.tempDir('cwd') })
    try {
      await untilListening(server, port)
      const idle = usageOf(server.pid)
      const { ms, firstAt, answers } = await drive(port, requests, workload.connections)
      const { peakMb, cpuMs } = usageOf(server.pid)
      return { ms, firstMs: firstAt - server.startedAt, peakMb, cpuMs: cpuMs - idle.cpuMs, answers }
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

export const aimock = serverTarget({
  name: 'aimock',
  rewrites: true,
  args({ phase, port, store, upstream }) {
    installPeers()
    const program = fromRoot('bench/node_modules/@copilotkit/aimock/dist/cli.js')
    const quiet = ['--journal-max', '1', '--log-level', 'silent']
    const record = ['--record', '--provider-openai', upstream]
    const replay = ['--strict', '--replay-speed', '1e9', '--chunk-size', '1000000']
    return [program, '--port', port, '--fixtures', store, ...quiet, ...(phase === 'record' ? record : replay)]
  },
})

/** Recording uses the default mode, as users do. */
export const modeOf = (phase) => (phase === 'record' ? 'read-write' : 'strict')

/** `reprise serve`. `cache(job)` gives --cache, by default the job's directory; `flags(job)` adds options. */
export function repriseServe({ name = 'reprise', cache = ({ store }) => store, flags = () => [] } = {}) {
  function args(job) {
    const { bench, workload, phase, port, upstream } = job
    const node = bench.profileArgs(`${workload.name}-${name}-${phase}`)
    const options = [
      '--cache',
      cache(job),
      '--mode',
      modeOf(phase),
      '--upstream',
      `${workload.route}=${upstream}`,
    ]
    return [...node, CLI, 'serve', '--port', port, ...options, ...flags(job)]
  }
  return serverTarget({ name, ours: true, prefix: (workload) => `/${workload.route}`, args })
}

export const reprise = repriseServe()
