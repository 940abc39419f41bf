// What a suite is handed: the options, scratch space, the provider, and the report.
import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startProvider } from './provider.mjs'
import { race } from './race.mjs'
import { Report } from './report.mjs'

export class Bench {
  report = new Report()
  #root = realpathSync(mkdtempSync(join(tmpdir(), 'reprise-bench-')))
  #options
  #provider
  #profileCount = 0
  #failures = []
  #offered = { only: new Set(), workload: new Set() }

  constructor(options) {
    this.#options = options
    this.quick = options.quick ?? false
    this.repeat = options.repeat
    if (options.profile) this.profiles = mkdtempSync(join(tmpdir(), 'reprise-profiles-'))
    process.once('exit', () => rmSync(this.#root, { recursive: true, force: true, maxRetries: 3 }))
  }

  wantsWorkload(name) {
    return this.#wants('workload', name)
  }

  wantsTarget(name) {
    return this.#wants('only', name)
  }

  #wants(option, name) {
    this.#offered[option].add(name)
    return this.#options[option]?.includes(name) ?? true
  }

  /** A new empty directory, removed at exit. */
  tempDir(name = 'dir') {
    return mkdtempSync(join(this.#root, `${name}-`))
  }

  /** A child's whole environment: none of the user's keys or proxies, and no real provider in reach. */
  env(extra) {
    const home = this.tempDir('home')
    const nowhere = '*=http://127.0.0.1:9'
    return { PATH: process.env.PATH, HOME: home, XDG_STATE_HOME: home, REPRISE_UPSTREAM: nowhere, ...extra }
  }

  /** Node's options for a process that --profile should cover. */
  profileArgs(label) {
    if (!this.profiles) return []
    const name = `${++this.#profileCount}-${label.replace(/\W+/g, '-')}.cpuprofile`
    return ['--cpu-prof', `--cpu-prof-dir=${this.profiles}`, `--cpu-prof-name=${name}`]
  }

  /** One provider serves the whole benchmark, since its address is part of a key. */
  provider() {
    this.#provider ??= startProvider()
    return this.#provider
  }

  /** Records and replays `[{ target, workload, name? }]` side by side. Prints a table; returns medians by name. */
  async race(title, entrants) {
    const wanted = entrants.filter(({ target }) => this.wantsTarget(target.name))
    const results = await race(this, wanted)
    this.report.results(title, results)
    return Object.fromEntries(results.map((result) => [result.name, result.medians]))
  }

  /** Races several targets on one workload. */
  compare(workload, targets) {
    const entrants = targets.map((target) => ({ target, workload }))
    return this.race(`${workload.name}: ${workload.about}`, entrants)
  }

  /** Makes the benchmark exit with 1: for a wrong answer or a crash of ours, never for a missed goal. */
  fail(problem) {
    this.#failures.push(problem)
  }

  problems() {
    const unmatched = Object.entries(this.#offered).flatMap(([option, offered]) =>
      (this.#options[option] ?? [])
        .filter((name) => offered.size > 0 && !offered.has(name))
        .map((name) => `--${option} ${name} matched nothing. Choose from ${[...offered].join(', ')}.`),
    )
    return [...this.#failures, ...unmatched]
  }

  async close() {
    await (await this.#provider)?.stop()
  }
}
