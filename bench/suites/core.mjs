import { ratio } from '../lib/report.mjs'
import { aimock, floor, reprise } from '../targets/proxies.mjs'
import { standardWorkloads } from '../workloads/standard.mjs'

export const about = '`reprise serve` against aimock and a bare `node:http` server, on OpenAI chat.'

const sooner = (results, field, what, atLeast) => ({
  what: `${what}: aimock ÷ reprise`,
  value: ratio(field, results.aimock, results.reprise),
  atLeast,
})

const nearFloor = (results, atMost) => ({
  what: 'replay: reprise ÷ floor',
  value: ratio('replay', results.reprise, results.floor),
  atMost,
})

const leaner = (results, field, what) => ({
  what: `${what}: reprise ÷ aimock`,
  value: ratio(field, results.reprise, results.aimock),
  under: 1,
})

const GOALS = {
  small: (results) => [sooner(results, 'replay', 'replay', 2), nearFloor(results, 1.7)],
  agent: (results) => [
    sooner(results, 'replay', 'replay', 6),
    nearFloor(results, 1.3),
    sooner(results, 'record', 'recording', 2),
    { what: 'on disk', value: results.reprise?.disk, under: 10, unit: ' MB' },
  ],
  scale: (results) => [
    sooner(results, 'replay', 'replay', 5),
    sooner(results, 'firstHit', 'first hit', 4),
    sooner(results, 'record', 'recording', 2),
  ],
}

export default async function core(bench) {
  for (const [name, generate] of Object.entries(standardWorkloads(bench))) {
    if (!bench.wantsWorkload(name)) continue
    const results = await bench.compare(generate(), [floor, aimock, reprise])
    bench.report.goals([
      ...GOALS[name](results),
      leaner(results, 'memory', 'peak memory, replaying'),
      leaner(results, 'recordMemory', 'peak memory, recording'),
    ])
  }
}
