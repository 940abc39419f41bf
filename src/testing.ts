import { UsageError } from './errors.ts'
import { type Reprise, repriseOf } from './fetch/reprise.ts'
import { capture } from './preload/capture.ts'
import { shiftClock } from './preload/clock.ts'
import { readDotEnv } from './setup/dot-env.ts'
import type { Options } from './setup/options.ts'
import { outerRunOf } from './setup/outer-run.ts'
import { placeholders } from './setup/placeholders.ts'
import { resolveSettings } from './setup/settings.ts'
import { workspaceOf } from './setup/workspace.ts'
import { testCommandId } from './testing/command.ts'
import { TestRuns } from './testing/test-runs.ts'

type Hook = (this: void, action: () => Promise<void>) => unknown

/** The module `vitest`, `@jest/globals` or `node:test`, or `globalThis` where the hooks are global. */
export interface TestRunner {
  beforeEach: Hook
  afterEach: Hook
  afterAll?: Hook
  after?: Hook
}

interface RunnerExtras {
  aroundEach?(this: void, action: (test: () => Promise<void>, context: TestContext) => Promise<void>): void
  expect?: { getState?(): { currentTestName?: string } }
}

interface TestContext {
  /** In node:test. */
  fullName?: string
  /** In Vitest. */
  task?: { name: string; fullTestName?: string }
}

export interface TestCache extends Omit<Reprise, 'close'> {
  /**
   * A directory of the current test's own, removed after it. Its path may differ between recording and replay.
   *
   * @example
   * await agent({ directory: cache.tempDir() })
   */
  tempDir(this: void): string

  /**
   * Keeps a concurrent test apart from the others, in Jest, node:test and Vitest before 4.1.
   *
   * @example
   * test.concurrent('names a river', () => cache.test(async () => { … }))
   */
  test<Value>(this: void, body: () => Value): Promise<Awaited<Value>>
}

/**
 * Caches the calls of a test file, with one run for each test. A strict miss fails its test, even if the code
 * swallowed the error. Call it once, at the top of the file or in a setup file.
 *
 * @example
 * import * as vitest from 'vitest'
 * const cache = useReprise(vitest)
 */
export function useReprise(runner: TestRunner, options: Options = {}): TestCache {
  const afterAll = runner?.afterAll ?? runner?.after
  if (typeof runner?.beforeEach !== 'function' || !afterAll)
    throw new UsageError(
      "useReprise() needs the test runner's hooks, as in useReprise(await import('vitest')).",
    )
  const outer = outerRunOf(process.env)
  // Jest gives each file a `Date` of its own.
  if (outer?.clockOffsetMs !== undefined) shiftClock(outer.clockOffsetMs)

  const given = resolveSettings(options, { ...process.env })
  const settings = { ...given, values: { ...given.values, workspace: workspaceOf(given) } }
  const dotEnv = readDotEnv(settings.env)
  const { library, strict, release } = capture(settings, dotEnv, {
    command: testCommandId(settings.mode),
    fallbackRun: () => tests.current(),
    outsideRun: (opened) => tests.outside(opened),
  })
  const tests: TestRuns = new TestRuns(library)
  const keys = strict ? placeholders(dotEnv) : {}
  Object.assign(process.env, keys)

  hookEachTest(runner, tests)
  afterAll(async () => {
    release()
    // A worker may go on to a file that records.
    for (const name in keys) {
      if (settings.env[name] === undefined) delete process.env[name]
      else process.env[name] = settings.env[name]
    }
    await tests.finish()
  })
  const { close: _, ...cache } = repriseOf(library)
  return { ...cache, tempDir: () => tests.tempDir(), test: (body) => tests.around(undefined, body) }
}

function hookEachTest(runner: TestRunner & RunnerExtras, tests: TestRuns): void {
  const nameOf = ({ fullName, task }: TestContext = {}): string | undefined =>
    fullName ?? task?.fullTestName ?? task?.name ?? runner.expect?.getState?.().currentTestName
  if (runner.aroundEach) return runner.aroundEach((test, { task }) => tests.around(nameOf({ task }), test))
  // Jest takes a named parameter for a callback, and Vitest for a list of fixtures.
  runner.beforeEach(function () {
    return tests.begin(nameOf(arguments[0] as TestContext))
  })
  runner.afterEach(function () {
    return tests.end(nameOf(arguments[0] as TestContext))
  })
}
