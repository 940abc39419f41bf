import { interleave, median } from '../lib/measure.mjs'
import { CLI, fromRoot, runNode } from '../lib/processes.mjs'

export const about = 'What `reprise run` and the test helper cost before any call, as whole processes.'

/** A node:test file of empty tests. */
const testFile = (count, withHelper) => [
  '--input-type=module',
  '--eval',
  `import * as runner from 'node:test'
  ${withHelper ? "import { useReprise } from 'llm-reprise/testing'; useReprise(runner)" : ''}
  for (let i = 0; i < ${count}; i++) runner.test(String(i), () => {})`,
]

const CASES = {
  '`node -e 0`': [
    ['-e', '0'],
    [CLI, 'run', '--', process.execPath, '-e', '0'],
  ],
  'a file of 1 test': [testFile(1, false), testFile(1, true)],
  'a file of 1,000 tests': [testFile(1000, false), testFile(1000, true)],
}

export default async function overhead(bench) {
  if (!bench.wantsWorkload('overhead')) return
  // In the checkout, the package can be imported by its own name.
  const options = { cwd: fromRoot(''), env: bench.env({ REPRISE_CACHE: bench.tempDir('store') }) }
  const rows = []
  for (const [name, commands] of Object.entries(CASES)) {
    const lanes = commands.map((args) => ({ args, samples: [] }))
    await interleave(bench.repeat, lanes, async ({ args, samples }) => {
      const { status, ms, stderr } = await runNode(args, options)
      if (status !== 0) throw new Error(`${name} failed: ${stderr}`)
      samples.push(ms)
    })
    rows.push([name, ...lanes.map(({ samples }) => median(samples))])
  }
  bench.report.table('overhead', ['', 'alone, ms', 'with reprise, ms'], rows)
}
