import { growthGoals, nearFloor } from '../lib/goals.mjs'
import { interleave, medians } from '../lib/measure.mjs'
import { fromRoot, runNode } from '../lib/processes.mjs'
import { ratio } from '../lib/report.mjs'
import { DSH_SHAPES } from '../workloads/dsh.mjs'

export const about =
  'The DSH plugin, replaying in another workspace. "stringify-and-hash" takes `JSON.stringify` and SHA-256 of each ' +
  'request, "floor" also streams the answers from memory, and "tenth" is the plugin on a tenth of the input.'

export default async function dsh(bench) {
  const full = bench.quick ? 0.1 : 1
  for (const [shape, { about: title }] of Object.entries(DSH_SHAPES)) {
    if (!bench.wantsWorkload(shape)) continue
    const lanes = [
      { name: 'stringify-and-hash', phase: 'hash', size: full },
      { name: 'floor', phase: 'floor', size: full },
      { name: 'plugin', phase: 'replay', size: full },
      { name: 'tenth', phase: 'replay', size: full / 10 },
    ]
      .filter(({ name }) => bench.wantsTarget(name))
      .map((lane) => ({ ...lane, shape, root: '', samples: [] }))

    const recording = lanes.filter(({ phase }) => phase === 'replay')
    await interleave(Math.min(bench.repeat, 3), recording, async (lane) => {
      lane.root = bench.tempDir('store')
      const { ms, peakMb } = await attempt(bench, { ...lane, phase: 'record' })
      lane.samples.push({ record: ms, recordMemory: peakMb })
    })
    await interleave(bench.repeat, lanes, async (lane) => {
      const { ms, peakMb } = await attempt(bench, lane)
      lane.samples.push({ replay: ms, memory: peakMb })
    })

    const results = lanes.map(({ name, samples }) => ({ name, samples, medians: medians(samples) }))
    bench.report.results(`${shape}: ${title}`, results)
    bench.report.goals(goalsOf(shape, Object.fromEntries(results.map((each) => [each.name, each.medians]))))
  }
}

async function attempt(bench, { phase, root, shape, size }) {
  const workspace = bench.tempDir('workspace')
  const args = [...bench.profileArgs(`dsh-${shape}-${phase}`), fromRoot('bench/processes/dsh-attempt.mjs')]
  const options = { cwd: workspace, env: bench.env({ REPRISE_WORKSPACE: workspace }) }
  const { status, stdout, stderr } = await runNode([...args, phase, root, shape, `${size}`], options)
  if (status !== 0) throw new Error(`the attempt failed in ${phase}: ${stderr}`)
  return JSON.parse(stdout)
}

function goalsOf(shape, { plugin, tenth, floor, 'stringify-and-hash': hashing }) {
  const beatsHashing = {
    what: 'replay: plugin ÷ stringify and hash',
    value: ratio('replay', plugin, hashing),
    under: 1,
  }
  return [
    ...(shape === 'agent' ? [beatsHashing] : []),
    nearFloor('plugin', { plugin, floor }),
    ...growthGoals({ reprise: plugin, tenth }, 10),
  ]
}
