import { growthGoals, nearFloor } from '../lib/goals.mjs'
import { ratio } from '../lib/report.mjs'
import { aimock, aimockWith, floor, reprise } from '../targets/proxies.mjs'
import { SHAPES } from '../workloads/shapes.mjs'

export const about = 'Inputs of other shapes and sizes. "tenth" is reprise on about a tenth of the input.'

export default async function shapes(bench) {
  const size = bench.quick ? 0.1 : 1
  for (const [name, generate] of Object.entries(SHAPES)) {
    if (!bench.wantsWorkload(name)) continue
    const workload = generate(size)
    const tenth = { ...generate(size / 10), name: `${name}-tenth` }
    const peers = name === 'long-streams' ? [aimock, aimockWith('aimock-in-events', 4)] : [aimock]
    const results = await bench.race(`${name}: ${workload.about}`, [
      ...[floor, ...peers, reprise].map((target) => ({ target, workload })),
      { name: 'tenth', target: reprise, workload: tenth },
    ])
    bench.report.goals([...speedGoals(results), ...growthGoals(results, workload.bytes / tenth.bytes)])
  }
}

function speedGoals(results) {
  const { aimock, reprise } = results
  const ahead = { what: 'replay: aimock ÷ reprise', value: ratio('replay', aimock, reprise), atLeast: 2 }
  const peerIsWrong = aimock && aimock.replay === undefined
  return [...(peerIsWrong ? [] : [ahead]), nearFloor('reprise', results)]
}
