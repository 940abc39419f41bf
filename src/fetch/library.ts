// An engine inside the user's process: what `createReprise`, `register` and the test helper have in common.
import { AsyncLocalStorage } from 'node:async_hooks'
import type { Mode } from '../engine/modes.ts'
import { Run, type RunOptions } from '../engine/run.ts'
import { messageOf, RepriseError, UsageError } from '../errors.ts'
import type { Environment } from '../key/values.ts'
import { type RunReport, renderReport } from '../report/reporter.ts'
import { Addresses, insideOuterRun } from '../setup/addresses.ts'
import { type Instance, openInstance } from '../setup/instance.ts'
import { withKeyCheck } from '../setup/key-check.ts'
import { followOuterMode } from '../setup/mode-switch.ts'
import { outerRunOf } from '../setup/outer-run.ts'
import { resolveSettings, type Settings } from '../setup/settings.ts'
import { workspaceOf } from '../setup/workspace.ts'
import { FetchDoor } from './fetch.ts'
import type { FetchInput } from './input.ts'

/**
 * Strict mode refused a call of this run. The message explains the miss.
 *
 * @example
 * if (error instanceof StrictMissError) console.log(error.report.explanations)
 */
export class StrictMissError extends RepriseError {
  override name = 'StrictMissError'
  readonly report: RunReport

  constructor(report: RunReport, options?: ErrorOptions) {
    super('reprise_miss', `Strict mode refused a call.\n${renderReport(report)}`, 400, options)
    this.report = report
  }
}

export interface Opened {
  instance: Instance
  door: FetchDoor
  /** For calls outside this library's runs. */
  base: Run
}

export interface LibraryOptions {
  /** Shared with other processes, where no `reprise run` gives one. */
  command?: string
  /** The current run, where the asynchronous context has none. */
  fallbackRun?(): Run | undefined
  /** Takes the calls that are in no run. */
  outsideRun?(opened: Opened): Run
}

export function libraryFor(env: Environment): Library {
  return new Library(resolveSettings({}, env))
}

export class Library {
  readonly settings: Settings
  private readonly options: LibraryOptions
  /** Costs nothing until the first run. */
  private readonly context = new AsyncLocalStorage<Run>()
  private readonly opening: Promise<Opened>
  private opened: Opened | undefined
  private followMode: (() => void) | undefined
  private closing: Promise<void> | undefined

  constructor(settings: Settings, options: LibraryOptions = {}) {
    this.settings = insideOuterRun(settings)
    this.options = options
    // Taken now, since the user may go on to make ours the global one.
    this.opening = this.open(globalThis.fetch)
    // Each use reports the failure.
    this.opening.catch(() => {})
  }

  private async open(ordinaryFetch: typeof fetch): Promise<Opened> {
    const outer = outerRunOf(this.settings.env)
    const settings = outer ? withKeyCheck(this.settings, outer.guesses) : this.settings
    const instance = await openInstance(settings, outer?.command ?? this.options.command)
    const { engine } = instance
    const workspace = this.settings.values.workspace ?? outer?.workspace
    const base = outer ? engine.openRun({ values: { workspace } }) : engine.root
    if (outer) this.followMode = followOuterMode(settings.env, base, settings.mode)
    return { instance, base, door: new FetchDoor(engine, new Addresses(instance), ordinaryFetch) }
  }

  /** Runs `action` in the order of asking, and at once if the engine is ready. */
  async use<Result>(action: (opened: Opened, run: Run) => Result | Promise<Result>): Promise<Result> {
    if (this.closing) throw new UsageError('This cache is closed. Make another with createReprise().')
    const run = this.currentRun()
    const opened = this.opened ?? (await this.ready())
    this.followMode?.()
    return action(opened, run ?? this.options.outsideRun?.(opened) ?? opened.base)
  }

  async ready(): Promise<Opened> {
    return (this.opened = await this.opening)
  }

  currentRun(): Run | undefined {
    return this.context.getStore() ?? this.options.fallbackRun?.()
  }

  fetch(input: FetchInput, init?: RequestInit): Promise<Response> {
    return this.use(({ door }, run) => door.fetch(input, init, run))
  }

  setMode(mode: Mode): void {
    this.followMode?.()
    const run = this.currentRun() ?? this.opened?.base
    if (run) return run.setMode(mode)
    // The engine is still opening. What its options already forbid is refused now.
    new Run({ mode: this.settings.mode }).setMode(mode)
    this.use(({ base }) => base.setMode(mode)).catch((error: unknown) => this.settings.warn(messageOf(error)))
  }

  /** Inside `parent`, or inside no other run. */
  openRun({ instance, base }: Opened, options: RunOptions, parent = base): Run {
    const inherited = parent === base ? workspaceOf(this.settings) : undefined
    const values = { ...options.values, workspace: options.values?.workspace ?? inherited }
    return instance.engine.openRun({ ...options, values }, parent)
  }

  inRun<Result>(run: Run, action: () => Result): Result {
    return this.context.run(run, action)
  }

  close(): Promise<void> {
    return (this.closing ??= this.ready().then(({ instance }) => instance.close()))
  }
}
