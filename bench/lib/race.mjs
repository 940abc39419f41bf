// The method: record, then replay in a fresh process per repetition, entrants interleaved, every answer checked.
import { rmSync } from 'node:fs'
import { checkAnswers } from './check.mjs'
import { diskUse, interleave, medians } from './measure.mjs'

/** Recording is slow for some peers, so it is timed fewer times. Replays use the last recording. */
const MAX_RECORDINGS = 3

export async function race(bench, entrants) {
  const lanes = entrants.map((entrant) => ({
    name: entrant.target.name,
    ...entrant,
    samples: [],
    stores: [],
  }))
  await interleave(Math.min(bench.repeat, MAX_RECORDINGS), lanes, (lane) => attempt(bench, lane, record))
  await interleave(bench.repeat, lanes, (lane) => attempt(bench, lane, replay))
  for (const store of lanes.flatMap((lane) => lane.stores)) rmSync(store, { recursive: true })
  return lanes.map(({ name, samples, voided }) =>
    voided ? { name, voided, medians: {} } : { name, samples, medians: medians(samples) },
  )
}

async function attempt(bench, lane, phase) {
  if (lane.voided) return
  try {
    lane.samples.push(await phase(bench, lane))
  } catch (error) {
    lane.voided = `${phase.name}: ${error.message}`
    if (lane.target.ours) bench.fail(`${lane.name} on ${lane.workload.name}, ${lane.voided}`)
  }
}

async function record(bench, lane) {
  const store = bench.tempDir('store')
  lane.stores.push(store)
  const { calls } = lane.workload
  const { ms, peakMb, cpuMs } = await runChecked(bench, lane, 'record', calls, calls)
  return { record: ms, recordCpu: cpuMs, recordMemory: peakMb, disk: diskUse(store) || undefined }
}

async function replay(bench, lane) {
  const { ms, firstMs, peakMb, cpuMs } = await runChecked(bench, lane, 'replay', lane.workload.replays, [])
  return { replay: ms, firstHit: firstMs, cpu: cpuMs, memory: peakMb }
}

async function runChecked(bench, { target, workload, stores }, phase, calls, liveCalls) {
  const store = stores.at(-1)
  const provider = await bench.provider()
  await provider.expect(liveCalls)
  const outcome = await target.run({ bench, phase, workload, calls, store, upstream: provider.url })
  checkAnswers(calls, outcome.answers, target.rewrites ? workload.gist : undefined)
  const received = await provider.received()
  if (received !== liveCalls.length) {
    throw new Error(`the provider got ${received} calls in place of ${liveCalls.length}`)
  }
  return outcome
}
