import { ratio } from '../lib/report.mjs'
import { aimock, aimockWith, floor, reprise } from '../targets/proxies.mjs'
import { SHAPES } from '../workloads/shapes.mjs'

export const about = 'Inputs of other shapes and sizes. "tenth" is reprise on about a tenth of the input.'

const GROWING = {
  replay: 'replay',
  record: 'recording',
  memory: 'replay memory',
  recordMemory: 'recording memory',
}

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

function speedGoals({ floor, aimock, reprise }) {
  const nearFloor = { what: 'replay: reprise ÷ floor', value: ratio('replay', reprise, floor), atMost: 3 }
  const ahead = { what: 'replay: aimock ÷ reprise', value: ratio('replay', aimock, reprise), atLeast: 2 }
  const peerIsWrong = aimock && aimock.replay === undefined
  return peerIsWrong ? [nearFloor] : [ahead, nearFloor]
}

/** Ten times the input may cost twelve times as much. The bound follows the inputs' real ratio. */
export function growthGoals({ reprise, tenth }, growth) {
  return Object.entries(GROWING).map(([field, what]) => ({
    what: `${what}, for ${growth.toFixed(1)}× the input`,
    value: ratio(field, reprise, tenth),
    atMost: Math.floor(growth * 12) / 10,
  }))
}
