import { ratio } from '../lib/report.mjs'
import { cacheFetch, fetchFloor, nock, polly, register } from '../targets/in-process.mjs'
import { repriseRun } from '../targets/proxies.mjs'
import { standardWorkloads } from '../workloads/standard.mjs'

export const about =
  '`cache.fetch` and the `register` preload against nock and Polly.js, and what rebinding costs under `reprise run`.'

export default async function doors(bench) {
  const { small, agent } = standardWorkloads(bench)
  if (bench.wantsWorkload('small')) await inProcess(bench, small())
  if (bench.wantsWorkload('agent')) await inProcess(bench, agent())
  if (bench.wantsWorkload('rebinding')) await rebinding(bench, agent)
}

async function inProcess(bench, workload) {
  const results = await bench.compare(workload, [fetchFloor, nock, polly, cacheFetch, register])
  const fasterPeer = Math.min(results.nock?.replay, results.polly?.replay)
  bench.report.goals([
    { what: 'replay: the faster peer ÷ fetch', value: fasterPeer / results.fetch?.replay, atLeast: 2 },
  ])
}

/** Both replay from another directory. The rebound conversation names its own in every turn and answer. */
async function rebinding(bench, agent) {
  const workspaces = { record: bench.tempDir('recorded'), replay: bench.tempDir('elsewhere') }
  const plain = agent()
  const rebound = {
    ...agent({ workspace: workspaces.record }),
    replays: agent({ workspace: workspaces.replay }).calls,
  }
  const results = await bench.race(`rebinding: ${plain.about}`, [
    { target: repriseRun({ name: 'plain', workspaces }), workload: plain },
    { target: repriseRun({ name: 'rebound', workspaces, rewrites: true }), workload: rebound },
  ])
  bench.report.goals([
    { what: 'replay: rebound ÷ plain', value: ratio('replay', results.rebound, results.plain), atMost: 1.5 },
  ])
}
