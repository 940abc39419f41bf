import { existsSync, readFileSync } from 'node:fs'
import { basename } from 'node:path'
import { startBucket } from '../lib/bucket.mjs'
import { checkAnswers } from '../lib/check.mjs'
import { drive, serialise } from '../lib/driver.mjs'
import { MB, median, usageOf } from '../lib/measure.mjs'
import { CLI, freePort, fromRoot, startNode, untilListening } from '../lib/processes.mjs'
import { ratio } from '../lib/report.mjs'
import { hasValkey, startValkey } from '../lib/valkey.mjs'
import { repriseServe } from '../targets/proxies.mjs'
import { codingSession, question } from '../workloads/conversation.mjs'
import { Random } from '../workloads/random.mjs'
import { standardWorkloads, workloadOf } from '../workloads/standard.mjs'

export const about =
  'A shared cache on Valkey: against the directory store, its cost per call and per entry, and memory under load.'

const TOKEN = 'bench-token-0123456789'
const withToken = (calls) => calls.map((call) => ({ ...call, headers: { 'x-reprise-token': TOKEN } }))

export default async function stores(bench) {
  if (!hasValkey()) return console.log('Not run: it needs `valkey-server` and `valkey-cli` on PATH.\n')
  const parts = { small: againstDirectory, costs, 'slow-streams': slowStreams, endurance }
  for (const [name, measure] of Object.entries(parts)) {
    if (!bench.wantsWorkload(name)) continue
    const valkey = await startValkey(bench)
    await measure(bench, valkey).finally(() => valkey.stop())
  }
}

async function againstDirectory(bench, valkey) {
  const onValkey = repriseServe({
    name: 'valkey',
    cache: ({ store }) => `${valkey.url}?prefix=${basename(store)}`,
  })
  const trips = []
  const run = async (job) => {
    const { outcome, commands } = await counting(valkey, () => onValkey.run(job))
    if (job.phase === 'replay') trips.push(commands / job.calls.length)
    return outcome
  }
  const targets = [repriseServe({ name: 'directory' }), { ...onValkey, run }]
  const results = await bench.compare(standardWorkloads(bench).small(), targets)
  bench.report.goals([
    { what: 'store commands per hit', value: median(trips), atMost: 1, unit: '' },
    {
      what: 'replay: Valkey ÷ directory',
      value: ratio('replay', results.valkey, results.directory),
      atMost: 1.5,
    },
  ])
}

async function costs(bench, valkey) {
  const { small, agent } = standardWorkloads(bench)
  const random = new Random(5)
  // Together larger than a proxy's memory of recent requests, so that each is read whole.
  const midway = Array.from({ length: bench.quick ? 20 : 200 }, () => codingSession(random, 100).at(-1))
  const workloads = [small(), agent(), workloadOf('unrelated', midway)]
  const bucket = await startBucket()
  const rows = []
  for (const [name, store] of Object.entries({ Valkey: valkey, S3: bucket })) {
    for (const workload of workloads) {
      const { hit, miss } = await costsOf(bench, store, workload)
      rows.push([`${name}, ${workload.name}, hit`, ...hit.figures, undefined])
      rows.push([`${name}, ${workload.name}, miss`, ...miss.figures, miss.bytes])
    }
  }
  await bucket.stop()
  const header = ['', 'proxy CPU µs', 'store CPU µs', 'store commands', 'stored bytes']
  bench.report.table('costs: for each call, with a token and JSON logs; S3 is a stand-in', header, rows)
}

/** In a process that has already served as many calls, since a service is warm. */
async function costsOf(bench, store, { calls, connections }) {
  const provider = await bench.provider()
  return withService(bench, store, provider.url, async ({ pid, send }) => {
    const pass = async (liveCalls) => {
      if (liveCalls.length > 0) store.clear()
      await provider.expect(liveCalls)
      const before = usageOf(pid).cpuMs
      const { cpuMs, commands, bytes } = await counting(store, () => send(calls, connections))
      const totals = [(usageOf(pid).cpuMs - before) * 1000, cpuMs * 1000, commands]
      return { figures: totals.map((total) => total / calls.length), bytes: bytes / calls.length }
    }
    await pass(calls)
    await pass([])
    return { miss: await pass(calls), hit: await pass([]) }
  })
}

async function slowStreams(bench, valkey) {
  const random = new Random(3)
  const count = bench.quick ? 100 : 1000
  const { calls } = workloadOf(
    'streams',
    Array.from({ length: count }, () => codingSession(random, 1)[0]),
  )
  const provider = startNode([fromRoot('bench/processes/slow-provider.mjs')], { ipc: true })
  const answers = calls.map(({ id, answer }) => [id, answer])
  const { port } = await provider.ask({ answers, pauseMs: bench.quick ? 10 : 100 })
  await withService(bench, valkey, `http://127.0.0.1:${port}`, async ({ pid, send }) => {
    const { ms } = await send(calls, count)
    const { peakMb, cpuMs } = usageOf(pid)
    // With the provider gone, only what was stored can be answered.
    await provider.stop()
    await send(calls, 16)
    const title = `slow-streams: ${count} at once, each a 30 KB request answered in 150 events`
    bench.report.table(title, ['', 'ms', 'CPU ms', 'peak MB'], [['recording', ms, cpuMs, peakMb]])
    bench.report.goals([{ what: 'peak memory', value: peakMb, under: 500, unit: ' MB' }])
  }).finally(() => provider.stop())
}

/** Each round records new requests and replays them, so that whatever is kept for a key would pile up. */
async function endurance(bench, valkey) {
  const [rounds, fresh, passes] = [20, bench.quick ? 250 : 2500, 4]
  const random = new Random(4)
  const provider = await bench.provider()
  await withService(bench, valkey, provider.url, async ({ pid, send }) => {
    const resident = []
    for (let round = 0; round < rounds; round++) {
      const { calls } = workloadOf(
        'round',
        Array.from({ length: fresh }, (_, i) => question(random, i)),
      )
      await provider.expect(calls)
      for (let pass = 0; pass < passes; pass++) await send(calls, 16)
      resident.push(residentMb(pid))
    }
    const quarters = [0, 1, 2, 3].map((i) => median(resident.slice((i * rounds) / 4, ((i + 1) * rounds) / 4)))
    const title = `endurance: ${(rounds * fresh * passes).toLocaleString('en-US')} requests, a quarter of them new`
    bench.report.table(title, ['quarter', '1', '2', '3', '4'], [['resident MB', ...quarters]], resident)
    bench.report.goals([
      { what: 'memory: last quarter ÷ second', value: quarters[3] / quarters[1], atMost: 1.1 },
    ])
  })
}

/** Runs `work` against a proxy that is set up as a deployment's would be. `send` checks every answer. */
async function withService(bench, store, upstream, work) {
  const port = await freePort()
  const flags = [
    '--port',
    `${port}`,
    '--cache',
    store.url,
    '--upstream',
    `openai=${upstream}`,
    '--log-format',
    'json',
  ]
  const command = [...bench.profileArgs('stores-service'), CLI, 'serve', ...flags]
  const server = startNode(command, {
    env: bench.env({ REPRISE_TOKEN: TOKEN, ...store.env }),
    cwd: bench.tempDir('cwd'),
  })
  const send = async (calls, connections) => {
    const outcome = await drive(port, serialise(withToken(calls), port, '/openai'), connections)
    checkAnswers(calls, outcome.answers)
    return outcome
  }
  try {
    await untilListening(server, port)
    return await work({ pid: server.pid, send })
  } finally {
    await server.stop()
  }
}

async function counting(store, work) {
  const before = store.totals()
  const outcome = await work()
  const after = store.totals()
  const grown = (name) => after[name] - before[name]
  return { outcome, commands: grown('commands'), bytes: grown('bytes'), cpuMs: grown('cpuMs') }
}

function residentMb(pid) {
  const status = `/proc/${pid}/status`
  return existsSync(status)
    ? (/VmRSS:\s*(\d+)/.exec(readFileSync(status, 'utf8'))[1] * 1024) / MB
    : Number.NaN
}
