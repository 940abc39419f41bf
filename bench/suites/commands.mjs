import { rmSync } from 'node:fs'
import { COMMAND_LIMIT_MS, Commands } from '../lib/commands.mjs'
import { growthBound } from '../lib/goals.mjs'
import { interleave, median } from '../lib/measure.mjs'
import { fromRoot, runNode } from '../lib/processes.mjs'
import { SHAPES } from '../workloads/shapes.mjs'

export const about =
  'The commands: on inputs of unusual shapes, `ls` against a bare `node`, and how the others grow with a cache.'

const TURNS = 4
const GROWTH = 10
const FILLERS = 2
const SHAPE_NAMES = ['python', 'interleaved', 'compacted', 'images', 'long-streams', 'embedding-batches']

export default async function commands(bench) {
  await onShapes(bench)
  await onManyEntries(bench)
}

async function onShapes(bench) {
  const size = bench.quick ? 0.1 : 1
  const shapes = []
  for (const name of SHAPE_NAMES.filter((each) => bench.wantsWorkload(each))) {
    const [tenth, full] = [await everyCommand(bench, name, size / 10), await everyCommand(bench, name, size)]
    shapes.push({ name, tenth: tenth.figures, full: full.figures, growth: full.bytes / tenth.bytes })
  }
  if (shapes.length === 0) return
  const commands = Object.keys(shapes[0].full)
  const cell = ({ ms, peakMb }) => [ms, peakMb].map((n) => Math.round(n).toLocaleString('en')).join(' / ')
  bench.report.table(
    'shapes: ms / peak MB, each timed once',
    ['', ...shapes.map(({ name }) => name)],
    commands.map((command) => [command, ...shapes.map(({ full }) => cell(full[command]))]),
    shapes,
  )
  const steepest = ({ name, tenth, full, growth }, field, what) => {
    const ratios = commands.map((command) => [command, full[command][field] / tenth[command][field]])
    const [[command, value]] = ratios.sort((a, b) => b[1] - a[1])
    const atMost = growthBound(growth)
    return { what: `${name}, ${growth.toFixed(1)}× the input: steepest ${what} (${command})`, value, atMost }
  }
  bench.report.goals(
    shapes.flatMap((shape) => [steepest(shape, 'ms', 'time'), steepest(shape, 'peakMb', 'memory')]),
  )
}

/** Records a shape, replays it so that every call is refused, and runs each command on what that leaves. */
async function everyCommand(bench, name, size) {
  const workload = SHAPES[name](size)
  const calls = workload.calls.map((call) => dated(call, 0))
  // The hardest misses to explain: each has a time of its own, so none follows from the one before.
  const misses = workload.calls.map((call, index) => dated(call, index + 1))
  const provider = await bench.provider()
  await provider.expect(calls)
  const reprise = new Commands(bench)
  const [store, twin] = [bench.tempDir('store'), bench.tempDir('twin')]
  const cache = ['--cache', store]
  const flags = [...cache, '--upstream', `openai=${provider.url}`]
  const figures = {}
  const time = async (label, timing) => {
    const { ms, peakMb, ...outcome } = await timing
    figures[label] = { ms, peakMb }
    return outcome
  }
  const json = async (...args) => (await time(args[0], reprise.json(...args))).result

  await time('report of the recording', reprise.run(flags, { ...workload, calls }))
  const refusing = reprise.run([...flags, '--mode', 'strict'], { ...workload, calls: misses }, 3)
  const { stderr } = await time('report of the misses', refusing)
  check('the report, on naming the time,', stderr.includes('a date or time in the request changed'), true)
  const [missed, recorded] = (await json('runs')).map(({ id }) => id)
  const { explanations } = await json('why')
  check('why', [...new Set(explanations.map(({ cause }) => cause))].join(), 'date')
  check('diff', (await json('diff', recorded, missed)).difference?.cause, 'date')
  const { total, entries } = await json('ls', ...cache)
  check('ls', total, calls.length)
  const [{ key }] = entries
  const search = await time('ls --text', reprise.json('ls', ...cache, '--text', 'nowhere to be found'))
  check('ls --text', search.result.matching, 0)
  check('show', (await json('show', key, ...cache))[0].key, key)
  const views = [`/runs/${recorded}/calls`, `/runs/${missed}/calls`, `/runs/${missed}/misses`]
  await time('ui: both runs, an entry', reprise.ui(cache, [...views, `/entries/${key}`]))
  check('stats', (await json('stats', ...cache)).entries, calls.length)
  check('verify', (await json('verify', ...cache)).entries, calls.length)
  check('copy', (await json('copy', store, twin)).copied, calls.length)
  check('rm', (await json('rm', key, '--cache', twin)).ids.join(), key)
  check('prune', (await json('prune', '--cache', twin, '--max-size', '1B', '--yes')).entries, total - 1)
  return { figures, bytes: workload.bytes }
}

/** Puts a time at the start of a request's first text. */
function dated(call, second) {
  const time = new Date(Date.UTC(2027, 0, 2, 9, 0, second)).toISOString()
  const body = call.body.toString().replace(/"content": ?"|"input":\["/, `$&It is ${time}. `)
  return { ...call, body: Buffer.from(body) }
}

async function onManyEntries(bench) {
  const [wantsListing, wantsGrowth] = ['listing', 'growth'].map((name) => bench.wantsWorkload(name))
  if (!wantsListing && !wantsGrowth) return
  const count = bench.quick ? 2000 : 20_000
  const store = bench.tempDir('store')
  const reprise = new Commands(bench)
  await fill(bench, store, 0, count)
  if (wantsListing) await listing(bench, reprise, store, count)
  if (!wantsGrowth) return

  const small = await upkeep(bench, reprise, store, count)
  await fill(bench, store, count, count * GROWTH)
  const large = await upkeep(bench, reprise, store, count * GROWTH)
  const names = Object.keys(small)
  bench.report.table(
    `growth: conversations of ${TURNS} calls, with 3 shared files each; read once, then timed once`,
    ['', `${count} entries, ms`, 'CPU ms', 'peak MB', `${count * GROWTH} entries, ms`, 'CPU ms', 'peak MB'],
    names.map((name) => [
      name,
      ...[small, large].flatMap((each) => [each[name].ms, each[name].cpuMs, each[name].peakMb]),
    ]),
  )
  bench.report.goals(
    names.flatMap((name) => [
      {
        what: `${name}: time, for ${GROWTH}× the entries`,
        value: large[name].ms / small[name].ms,
        atMost: 12,
      },
      {
        what: `${name}: memory, for ${GROWTH}× the entries`,
        value: large[name].peakMb / small[name].peakMb,
        atMost: 2,
      },
    ]),
  )
}

async function fill(bench, store, from, to) {
  const share = (to - from) / FILLERS
  const filling = Array.from({ length: FILLERS }, async (_, i) => {
    const job = { store, from: from + i * share, to: from + (i + 1) * share, turns: TURNS }
    const args = [fromRoot('bench/processes/filler.mjs'), JSON.stringify(job)]
    const { status, stderr } = await runNode(args, { env: bench.env(), timeout: COMMAND_LIMIT_MS })
    if (status !== 0) throw new Error(`filling the store exited with ${status}: ${stderr}`)
  })
  await Promise.all(filling)
}

function check(what, found, expected) {
  if (found !== expected) throw new Error(`${what} gave ${found}, not ${expected}`)
}

async function listing(bench, reprise, store, count) {
  const ls = async () => {
    const { result, ms } = await reprise.json('ls', '--cache', store)
    check('ls', `${result.entries.length} of ${result.total}`, `20 of ${count}`)
    return ms
  }
  const first = await ls()
  const env = bench.env()
  const timed = [async () => (await runNode(['-e', ''], { env })).ms, ls].map((time) => ({
    time,
    samples: [],
  }))
  await interleave(bench.repeat, timed, async ({ time, samples }) => samples.push(await time()))
  const [node, indexed] = timed.map(({ samples }) => median(samples))
  const rows = { node, ls: indexed, 'ls, building the index': first }
  bench.report.table(`listing: the first page of ${count} entries`, ['', 'ms'], Object.entries(rows))
  bench.report.goals([{ what: 'ls ÷ node', value: indexed / node, under: 10 }])
}

/** The prune halves a copy of the store. */
async function upkeep(bench, reprise, store, count) {
  const twin = bench.tempDir('twin')
  // Untimed: the system may have dropped a large store from its file cache while it was being filled.
  await reprise.json('verify', '--cache', store)
  const stats = await reprise.json('stats', '--cache', store)
  const verify = await reprise.json('verify', '--cache', store)
  const copy = await reprise.json('copy', store, twin)
  const half = Math.floor(stats.result.bytes.total / 2)
  const prune = await reprise.json('prune', '--cache', twin, '--max-size', `${half}B`, '--yes')
  const after = await reprise.json('verify', '--cache', twin)
  rmSync(twin, { recursive: true })
  check('stats', stats.result.entries, count)
  check('verify', verify.result.entries, count)
  check('copy', copy.result.copied, count)
  check('prune', after.result.entries + prune.result.entries, count)
  check('prune, on fitting the size,', stats.result.bytes.total - prune.result.bytes <= half, true)
  return { stats, verify, copy, prune }
}
