import { interleave, medians } from '../lib/measure.mjs'
import { fromRoot, runNode } from '../lib/processes.mjs'
import { ratio } from '../lib/report.mjs'

export const about =
  'The DSH plugin on the `agent` conversation, against `JSON.stringify` plus SHA-256 of each request.'

export default async function dsh(bench) {
  if (!bench.wantsWorkload('agent')) return
  const turns = bench.quick ? 20 : 200
  const root = bench.tempDir('store')
  async function attempt(phase) {
    const workspace = bench.tempDir('workspace')
    const args = [...bench.profileArgs(`dsh-${phase}`), fromRoot('bench/processes/dsh-attempt.mjs')]
    const options = { cwd: workspace, env: bench.env({ REPRISE_WORKSPACE: workspace }) }
    const { status, stdout, stderr } = await runNode([...args, phase, root, `${turns}`], options)
    if (status !== 0) throw new Error(`the attempt failed in ${phase}: ${stderr}`)
    return Number(stdout)
  }

  const lanes = [
    { name: 'stringify-and-hash', phase: 'hash', samples: [] },
    { name: 'plugin', phase: 'replay', samples: [{ record: await attempt('record') }] },
  ].filter(({ name }) => bench.wantsTarget(name))
  await interleave(bench.repeat, lanes, async (lane) =>
    lane.samples.push({ replay: await attempt(lane.phase) }),
  )
  const results = lanes.map(({ name, samples }) => ({ name, samples, medians: medians(samples) }))
  bench.report.results(`agent: ${turns} turns, replayed in another workspace`, results)
  const of = (name) => results.find((result) => result.name === name)?.medians
  const value = ratio('replay', of('plugin'), of('stringify-and-hash'))
  bench.report.goals([{ what: 'replay: plugin ÷ stringify and hash', value, under: 1 }])
}
