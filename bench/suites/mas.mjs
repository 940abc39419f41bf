import { join } from 'node:path'
import { ratio } from '../lib/report.mjs'
import { repriseServe } from '../targets/proxies.mjs'
import { small } from '../workloads/standard.mjs'

export const about = 'A MAS cache file against the directory store, and how its recording time grows.'

export default async function mas(bench) {
  if (!bench.wantsWorkload('mas')) return
  const count = bench.quick ? 1000 : 10_000
  const [many, few] = [count, count / 10].map((each) => small({ name: 'mas', count: each }))
  const file = repriseServe({ name: 'mas-file', cache: ({ store }) => join(store, 'cache.json') })
  const results = await bench.race(`mas: ${many.about}`, [
    { target: repriseServe({ name: 'directory' }), workload: many },
    { target: file, workload: many },
    { target: file, workload: few, name: 'mas-file, a tenth' },
  ])
  bench.report.goals([
    {
      what: 'replay: MAS file ÷ directory',
      value: ratio('replay', results['mas-file'], results.directory),
      atMost: 1.5,
    },
    {
      what: `recording to a MAS file: ${count} ÷ ${count / 10} entries`,
      value: ratio('record', results['mas-file'], results['mas-file, a tenth']),
      atMost: 12,
    },
  ])
}
