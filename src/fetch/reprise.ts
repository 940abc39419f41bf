import { type Mode, parseMode } from '../engine/modes.ts'
import { UsageError } from '../errors.ts'
import type { RunReport } from '../report/reporter.ts'
import { checkRunOptions, type OwnRunOptions } from '../setup/runs.ts'
import { type Library, StrictMissError } from './library.ts'
import { callTool, copyOf, toolRequest } from './tool.ts'

export interface RunResult<Value> {
  value: Value
  report: RunReport
}

/** Each member works apart from its object. */
export interface Reprise {
  /**
   * Takes the place of `fetch` in an SDK.
   *
   * @example
   * const openai = new OpenAI({ fetch: cache.fetch })
   */
  readonly fetch: typeof globalThis.fetch

  /**
   * Makes `attempt` one run, with its own attempt values, draws and report. Concurrent runs stay apart.
   * Rejects with a `StrictMissError` if strict mode refused a call. Its `cause` is what `attempt` threw, if it did.
   *
   * @example
   * const { value, report } = await cache.run({ workspace }, () => agent(workspace))
   */
  run<Value>(this: void, options: OwnRunOptions, attempt: () => Value): Promise<RunResult<Awaited<Value>>>
  run<Value>(this: void, attempt: () => Value): Promise<RunResult<Awaited<Value>>>

  /**
   * Records a tool whose output varies, by its name and arguments. Arguments and result must be plain data.
   *
   * @example
   * const search = cache.tool('search', (query: string) => searchTheWeb(query))
   */
  tool<Args extends unknown[], Result>(
    this: void,
    name: string,
    live: (...args: Args) => Result,
  ): (...args: Args) => Promise<Awaited<Result>>

  /**
   * Changes the mode of the run that calls it, or outside a run that of the cache. Throws if that started strict.
   *
   * @example
   * cache.setMode('off')
   */
  setMode(this: void, mode: Mode): void

  /**
   * Waits for calls in flight, writes the `report` file, and disconnects from the store.
   *
   * @example
   * await cache.close()
   */
  close(this: void): Promise<void>
}

export function repriseOf(library: Library): Reprise {
  return {
    fetch: (input, init) => library.fetch(input, init),
    run: (first: OwnRunOptions | (() => unknown), second?: () => unknown) =>
      typeof first === 'function' ? run(library, {}, first) : run(library, first, second),
    tool: (name, live) => tool(library, name, live),
    setMode: (mode) => library.setMode(parseMode(String(mode))),
    close: () => library.close(),
  }
}

function run(library: Library, given: OwnRunOptions, attempt?: () => unknown): Promise<RunResult<unknown>> {
  return library.use(async (opened, parent) => {
    if (typeof attempt !== 'function') throw new UsageError('cache.run() needs a function to run.')
    const { engine, reporter } = opened.instance
    const own = library.openRun(opened, checkRunOptions(given), parent)
    let value: unknown
    try {
      value = await library.inRun(own, attempt)
    } catch (error) {
      await engine.closeRun(own)
      if (reporter.counts(own).refused > 0)
        throw new StrictMissError(await reporter.finish(own), { cause: error })
      throw error
    }
    const report = await reporter.finish(own)
    if (report.refused > 0) throw new StrictMissError(report)
    return { value, report }
  })
}

function tool<Args extends unknown[], Result>(
  library: Library,
  name: string,
  live: (...args: Args) => Result,
): (...args: Args) => Promise<Awaited<Result>> {
  if (!name || typeof name !== 'string' || typeof live !== 'function')
    throw new UsageError("cache.tool() takes a name and a function, as in cache.tool('search', search).")
  return async function (this: unknown, ...args): Promise<Awaited<Result>> {
    const call = { name, args, live: () => live.apply(this, asGiven) }
    const body = toolRequest(call)
    const asGiven = copyOf(args)
    return (await library.use(({ instance }, own) =>
      callTool(instance.engine, own, call, body),
    )) as Awaited<Result>
  }
}
