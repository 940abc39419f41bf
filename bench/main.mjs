// Runs the suites in ./suites and prints their figures as Markdown. README.md describes the method.
import { readdirSync, writeFileSync } from 'node:fs'
import { Command, InvalidArgumentError } from 'commander'
import { Bench } from './lib/bench.mjs'

const folder = new URL('suites/', import.meta.url)
const suites = readdirSync(folder)
  .filter((file) => file.endsWith('.mjs'))
  .map((file) => file.slice(0, -'.mjs'.length))

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.')
  return Number(text)
}

const list = (text) => text.split(',')

const program = new Command('npm run bench --')
  .argument('[suite...]', `any of ${suites.join(', ')}; all by default`)
  .option('--repeat <n>', 'replays to take the median of', count, 5)
  .option('--only <target,...>', 'time only these targets', list)
  .option('--workload <name,...>', 'run only these workloads', list)
  .option('--quick', 'small inputs, to check that the benchmark works')
  .option('--json <file>', 'also write every sample and goal to this file')
  .option('--profile', 'run reprise with --cpu-prof')
  .parse()

const unknown = program.args.find((name) => !suites.includes(name))
if (unknown)
  program.error(`There is no suite "${unknown}". Choose from ${suites.join(', ')}.`, { exitCode: 2 })

const options = program.opts()
const bench = new Bench(options)
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

bench.report.begin(options)
try {
  for (const name of program.args.length > 0 ? program.args : suites) {
    const suite = await import(new URL(`${name}.mjs`, folder).href)
    bench.report.suite(name, suite.about)
    await suite.default(bench)
  }
} finally {
  await bench.close()
}
bench.report.end()

if (options.json) writeFileSync(options.json, `${JSON.stringify(bench.report, null, 2)}\n`)
if (bench.profiles) console.error(`CPU profiles are in ${bench.profiles}`)
for (const problem of bench.problems()) {
  console.error(problem)
  process.exitCode = 1
}
