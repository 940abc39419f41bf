import { basename, join } from 'node:path'
import { startBucket } from '../lib/bucket.mjs'
import { nearFloor } from '../lib/goals.mjs'
import { hasValkey, startValkey } from '../lib/valkey.mjs'
import { cacheFetch, fetchFloor, nock, polly, register } from '../targets/in-process.mjs'
import { floor, reprise, repriseRun, repriseServe } from '../targets/proxies.mjs'
import { SHAPES } from '../workloads/shapes.mjs'

export const about = 'Each shape through the other doors, and through `serve` on the other stores.'

export default async function shapesByDoor(bench) {
  for (const [name, generate] of Object.entries(SHAPES)) {
    if (!bench.wantsWorkload(name)) continue
    const workload = generate(bench.quick ? 0.1 : 1)
    await overHttp(bench, workload)
    await inProcess(bench, workload)
  }
}

async function overHttp(bench, workload) {
  const valkey = hasValkey() ? await startValkey(bench) : undefined
  const bucket = await startBucket()
  const workspace = bench.tempDir('workspace')
  const ours = [
    reprise,
    repriseRun({ name: 'run', workspaces: { record: workspace, replay: workspace } }),
    repriseServe({ name: 'mas-file', cache: ({ store }) => join(store, 'cache.json') }),
    valkey &&
      repriseServe({ name: 'valkey', cache: ({ store }) => `${valkey.url}?prefix=${basename(store)}` }),
    repriseServe({ name: 's3', cache: ({ store }) => `${bucket.url}/${basename(store)}`, env: bucket.env }),
  ].filter(Boolean)
  const results = await bench.compare(workload, [floor, ...ours])
  await Promise.all([valkey?.stop(), bucket.stop()])
  bench.report.goals(ours.map(({ name }) => nearFloor(name, results)))
}

async function inProcess(bench, workload) {
  const results = await bench.compare(workload, [fetchFloor, nock, polly, cacheFetch, register])
  const peers = [results.nock?.replay, results.polly?.replay].filter(Number.isFinite)
  bench.report.goals([
    nearFloor('fetch', results),
    nearFloor('register', results),
    {
      what: 'replay: the faster peer ÷ fetch',
      value: Math.min(...peers) / results.fetch?.replay,
      atLeast: 2,
    },
  ])
}
