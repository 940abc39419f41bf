import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { interleave, median } from '../lib/measure.mjs'
import { CLI, runNode } from '../lib/processes.mjs'
import { reprise } from '../targets/proxies.mjs'
import { agent, standardWorkloads } from '../workloads/standard.mjs'

export const about = '`reprise why` on a large cache, against the start of a bare `node`.'

const TURNS = 50
const SEND_CALL = `
  const { path, body } = JSON.parse(require('node:fs').readFileSync(process.argv[1], 'utf8'))
  fetch(process.env.REPRISE_URL + '/openai' + path, { method: 'POST', body })`

export default async function why(bench) {
  if (!bench.wantsWorkload('why')) return
  const provider = await bench.provider()
  const store = bench.tempDir('store')
  const workloads = [standardWorkloads(bench).scale(), agent({ turns: TURNS })]
  for (const workload of workloads) {
    await provider.expect(workload.calls)
    await reprise.run({
      bench,
      phase: 'record',
      workload,
      calls: workload.calls,
      store,
      upstream: provider.url,
    })
  }

  const env = bench.env()
  await missOnce(
    bench,
    workloads[1].calls.at(-1),
    ['--cache', store, '--upstream', `openai=${provider.url}`],
    env,
  )
  const explain = async () => {
    const { ms, stdout, stderr } = await runNode([...bench.profileArgs('why'), CLI, 'why'], { env })
    if (!stdout.includes('{+Amended +}')) throw new Error(`why did not name the change:\n${stdout}${stderr}`)
    return ms
  }
  const commands = [
    { name: 'node', time: async () => (await runNode(['-e', ''], { env })).ms, samples: [] },
    { name: 'why', time: explain, samples: [] },
  ]
  rmSync(join(env.XDG_STATE_HOME, 'llm-reprise/index'), { recursive: true, force: true })
  const first = await explain()
  await interleave(bench.repeat, commands, async ({ time, samples }) => samples.push(await time()))

  const [node, indexed] = commands.map(({ samples }) => median(samples))
  const entries = workloads.reduce((sum, { calls }) => sum + calls.length, 0)
  bench.report.table(
    `why: one changed word in turn ${TURNS} of a conversation, among ${entries} entries`,
    ['', 'ms'],
    [
      ['node', node],
      ['why', indexed],
      ['why, building the index', first],
    ],
  )
  bench.report.goals([{ what: 'why ÷ node', value: indexed / node, under: 10 }])
}

async function missOnce(bench, { path, body }, flags, env) {
  const request = JSON.parse(body)
  const message = request.messages.findLast(({ role }) => role === 'tool')
  message.content = `Amended ${message.content}`
  const file = join(bench.tempDir('miss'), 'call.json')
  writeFileSync(file, JSON.stringify({ path, body: JSON.stringify(request) }))
  const program = [process.execPath, '-e', SEND_CALL, file]
  const { status, stderr } = await runNode([CLI, 'run', '--mode', 'strict', ...flags, '--', ...program], {
    env,
  })
  if (status !== 3) throw new Error(`the changed call was not refused:\n${stderr}`)
}
