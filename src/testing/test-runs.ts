// One run for each test of a file.
import { randomUUID } from 'node:crypto'
import { mkdirSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Run } from '../engine/run.ts'
import { UsageError } from '../errors.ts'
import { type Library, type Opened, StrictMissError } from '../fetch/library.ts'

const OVERLAP =
  'Tests overlap, so reprise cannot tell which one made this call. Wrap the body of each concurrent test in cache.test().'

export class TestRuns {
  private readonly library: Library
  private readonly tempRoot = realpathSync(tmpdir())
  /** Tests that hooks have begun and not yet ended. Hooks cannot pass on an asynchronous context. */
  private readonly begun: Run[] = []
  /** To be thrown again when the test ends, as the code under test may swallow it. */
  private overlap: Error | undefined
  private refusedInTests = 0
  private outsideTests: Run | undefined

  constructor(library: Library) {
    this.library = library
  }

  async around<Value>(name: string | undefined, test: () => Value): Promise<Awaited<Value>> {
    const run = await this.open(name)
    try {
      return await this.library.inRun(run, test)
    } finally {
      // Where the test failed too, the miss is the cause and says more.
      await this.close(run)
    }
  }

  async begin(name: string | undefined): Promise<void> {
    this.begun.push(await this.open(name))
  }

  async end(name: string | undefined): Promise<void> {
    const { begun, overlap } = this
    this.overlap = undefined
    const [run] = begun.splice(
      begun.findLastIndex((each) => each.name === name),
      1,
    )
    if (run) await this.close(run)
    if (overlap) throw overlap
  }

  /** The test that is running, if hooks began it: the innermost, where a test has subtests. */
  current(): Run | undefined {
    const last = this.begun.at(-1)
    if (this.begun.every((each) => each === last || last?.name?.startsWith(`${each.name} > `))) return last
    throw (this.overlap = new UsageError(OVERLAP))
  }

  /** For hooks of a whole file or suite. Which of them run depends on the tests chosen, so they have no draws. */
  outside(opened: Opened): Run {
    return (this.outsideTests ??= this.library.openRun(opened, { repeats: 'share' }))
  }

  tempDir(): string {
    const path = this.library.currentRun()?.values.temp?.[0]
    if (!path) throw new UsageError('cache.tempDir() works only inside a test.')
    mkdirSync(path, { recursive: true, mode: 0o700 })
    return path
  }

  /** A miss outside any test, as in a hook for the whole file, fails the file. */
  async finish(): Promise<void> {
    const { instance, base } = await this.library.ready()
    await base.idle()
    const { reporter } = instance
    // The rest came from work that outlived its test.
    const missedIn = [this.outsideTests, base].find(
      (run) => run && reporter.counts(run).refused > (run === base ? this.refusedInTests : 0),
    )
    const report = missedIn && (await reporter.finish(missedIn))
    await this.library.close()
    if (report) throw new StrictMissError(report)
  }

  private async open(name: string | undefined): Promise<Run> {
    const temp = join(this.tempRoot, `reprise-test-${randomUUID().slice(-12)}`)
    return this.library.openRun(await this.library.ready(), { name, values: { temp } })
  }

  private async close(run: Run): Promise<void> {
    const { engine, reporter } = (await this.library.ready()).instance
    await engine.closeRun(run)
    rmSync(run.values.temp?.[0] as string, { recursive: true, force: true })
    const counts = reporter.counts(run)
    this.refusedInTests += counts.refused
    if (counts.refused > 0) throw new StrictMissError(await reporter.finish(run))
  }
}
