import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { interleave, MB, median } from '../lib/measure.mjs'
import { CLI, fromRoot, runNode } from '../lib/processes.mjs'

export const about =
  'The commands that look after a cache: `ls` against a bare `node`, and how the others grow.'

const TURNS = 4
const GROWTH = 10
const FILLERS = 2
const TIME_LIMIT_MS = 900_000
// Not `maxRSS`, which a process inherits from its parent.
const PRINT_PEAK = `process.on('exit', () => {
  if (process.platform === 'linux') console.error(require('node:fs').readFileSync('/proc/self/status', 'utf8'))
})`

export default async function commands(bench) {
  const [wantsListing, wantsGrowth] = ['listing', 'growth'].map((name) => bench.wantsWorkload(name))
  if (!wantsListing && !wantsGrowth) return
  const count = bench.quick ? 2000 : 20_000
  const store = bench.tempDir('store')
  const run = commandRunner(bench)
  await fill(bench, store, 0, count)
  if (wantsListing) await listing(bench, run, store, count)
  if (!wantsGrowth) return

  const small = await upkeep(bench, run, store, count)
  await fill(bench, store, count, count * GROWTH)
  const large = await upkeep(bench, run, store, count * GROWTH)
  const names = Object.keys(small)
  bench.report.table(
    `growth: conversations of ${TURNS} calls, with 3 shared files each; read once, then timed once`,
    ['', `${count} entries, ms`, 'peak MB', `${count * GROWTH} entries, ms`, 'peak MB'],
    names.map((name) => [name, ...[small, large].flatMap((each) => [each[name].ms, each[name].peakMb])]),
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

/** Runs a command with --json, and gives its result, time and peak memory. */
function commandRunner(bench) {
  const env = bench.env()
  const preload = join(bench.tempDir('preload'), 'peak.cjs')
  writeFileSync(preload, PRINT_PEAK)
  return async (...args) => {
    const node = ['--require', preload, ...bench.profileArgs(args[0])]
    const { status, ms, stdout, stderr } = await runNode([...node, CLI, ...args, '--json'], {
      env,
      timeout: TIME_LIMIT_MS,
    })
    if (status !== 0) throw new Error(`${args[0]} exited with ${status}: ${stderr}`)
    return {
      result: JSON.parse(stdout),
      ms,
      peakMb: (Number(/VmHWM:\s*(\d+)/.exec(stderr)?.[1]) * 1024) / MB,
    }
  }
}

async function fill(bench, store, from, to) {
  const share = (to - from) / FILLERS
  const filling = Array.from({ length: FILLERS }, async (_, i) => {
    const job = { store, from: from + i * share, to: from + (i + 1) * share, turns: TURNS }
    const args = [fromRoot('bench/processes/filler.mjs'), JSON.stringify(job)]
    const { status, stderr } = await runNode(args, { env: bench.env(), timeout: TIME_LIMIT_MS })
    if (status !== 0) throw new Error(`filling the store exited with ${status}: ${stderr}`)
  })
  await Promise.all(filling)
}

function check(what, found, expected) {
  if (found !== expected) throw new Error(`${what} gave ${found}, not ${expected}`)
}

async function listing(bench, run, store, count) {
  const ls = async () => {
    const { result, ms } = await run('ls', '--cache', store)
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
async function upkeep(bench, run, store, count) {
  const twin = bench.tempDir('twin')
  // Untimed: the system may have dropped a large store from its file cache while it was being filled.
  await run('verify', '--cache', store)
  const stats = await run('stats', '--cache', store)
  const verify = await run('verify', '--cache', store)
  const copy = await run('copy', store, twin)
  const half = Math.floor(stats.result.bytes.total / 2)
  const prune = await run('prune', '--cache', twin, '--max-size', `${half}B`, '--yes')
  const after = await run('verify', '--cache', twin)
  rmSync(twin, { recursive: true })
  check('stats', stats.result.entries, count)
  check('verify', verify.result.entries, count)
  check('copy', copy.result.copied, count)
  check('prune', after.result.entries + prune.result.entries, count)
  check('prune, on fitting the size,', stats.result.bytes.total - prune.result.bytes <= half, true)
  return { stats, verify, copy, prune }
}
