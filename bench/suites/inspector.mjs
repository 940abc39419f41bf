import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'
import { interleave, median } from '../lib/measure.mjs'
import { CLI, runNode, startNode, TIME_LIMIT_MS } from '../lib/processes.mjs'
import { reprise } from '../targets/proxies.mjs'
import { standardWorkloads } from '../workloads/standard.mjs'

export const about =
  'From starting `reprise ui` to a drawn view in Chromium, which is already open, against the start of a bare `node`.'

export default async function inspector(bench) {
  if (!bench.wantsWorkload('inspector')) return
  const places = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium'))
  const executablePath = places.find(existsSync)
  const goal = { what: 'first view ÷ node', under: 10 }
  if (!executablePath) return bench.report.goals([{ ...goal, what: `${goal.what} (needs chromium on PATH)` }])

  const env = bench.env()
  const { store, entries, run } = await record(bench, env)
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] })
  const view = (name, path, shown) => ({
    name,
    time: () => timeView(bench, { browser, env, store, path, shown }),
    samples: [],
  })
  const total = entries.toLocaleString('en')
  const listing = view('the entries', '/entries', `${total} entries`)
  const timed = [
    { name: 'node', time: async () => (await runNode(['-e', ''], { env })).ms, samples: [] },
    view('first view: the runs', '/', total),
    view(`a run of ${entries} calls`, `/runs/${run}`, `1–100 of ${total}`),
    listing,
  ]
  try {
    const indexing = await listing.time()
    await interleave(bench.repeat, timed, async ({ time, samples }) => samples.push(await time()))
    const rows = timed.map(({ name, samples }) => [name, median(samples)])
    bench.report.table(
      `inspector: ${entries} entries`,
      ['', 'ms'],
      [...rows, ['the entries, building the index', indexing]],
    )
    bench.report.goals([{ ...goal, value: rows[1][1] / rows[0][1] }])
  } finally {
    await browser.close()
  }
}

/** Records with `env`, so that the inspector finds the run's log. */
async function record(bench, env) {
  const provider = await bench.provider()
  const store = bench.tempDir('store')
  const workload = standardWorkloads(bench).scale()
  const { calls } = workload
  await provider.expect(calls)
  const logging = { env: () => env, tempDir: (name) => bench.tempDir(name), profileArgs: () => [] }
  await reprise.run({ bench: logging, phase: 'record', workload, calls, store, upstream: provider.url })
  const { stdout } = await runNode([CLI, 'runs', '--json'], { env })
  return { store, entries: calls.length, run: JSON.parse(stdout)[0].id }
}

/** Until a frame has been drawn that holds the text `shown`. */
async function timeView(bench, { browser, env, store, path, shown }) {
  const page = await browser.newPage()
  const args = [...bench.profileArgs('inspector'), CLI, 'ui', '--cache', store, '--port', '0', '--json']
  const drawn = page.waitForEvent('console', {
    predicate: (line) => line.text() === 'drawn',
    timeout: TIME_LIMIT_MS,
  })
  await page.addInitScript((text) => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector('main')?.textContent.includes(text)) return
      observer.disconnect()
      requestAnimationFrame(() => setTimeout(() => console.log('drawn')))
    }).observe(document, { childList: true, subtree: true })
  }, shown)
  const server = startNode(args, { env })
  try {
    const { url, link } = JSON.parse(await server.firstOutput())
    const token = process.platform === 'linux' ? '' : new URL(link).hash
    await Promise.all([page.goto(url + path + token, { waitUntil: 'commit' }), drawn])
    return performance.now() - server.startedAt
  } finally {
    await Promise.all([page.close(), server.stop()])
  }
}
