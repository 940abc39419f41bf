import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http'
import type { Run } from '../engine/run.ts'
import type { Instance } from '../setup/instance.ts'
import { followOuterMode } from '../setup/mode-switch.ts'
import { forward } from './exchange.ts'
import { OpenRuns } from './open-runs.ts'

/** Below an open run's path, every path means what it means at the top, inside that run. */
const IN_RUN = /^\/_reprise\/runs\/([^/?]+)(?=\/)/

/** One instance's paths on a proxy: its provider routes and its control routes. */
export class Site {
  readonly instance: Instance
  /** The run of a call that names no other. */
  readonly run: Run
  private readonly runs: OpenRuns
  private readonly followMode: () => void
  private readonly onSwitch: (() => void) | undefined
  private control: Promise<(run: Run) => RequestListener> | undefined

  /** `onSwitch` hears that a client has switched the mode of `run`. */
  constructor(instance: Instance, run = instance.engine.root, onSwitch?: () => void) {
    this.instance = instance
    this.run = run
    this.runs = new OpenRuns(instance)
    this.followMode = followOuterMode(instance.settings.env, run, instance.settings.mode)
    this.onSwitch = onSwitch
  }

  /** Throws a `RepriseError` for a path that leads nowhere. */
  handle(request: IncomingMessage, response: ServerResponse, run = this.run): void {
    const { instance, runs } = this
    const url = request.url as string
    this.followMode()
    if (!url.startsWith('/_reprise/'))
      return forward(request, response, instance.engine, instance.routes.resolve(url), run)
    const [prefix, id] = (run === this.run && IN_RUN.exec(url)) || []
    if (prefix && id) {
      request.url = url.slice(prefix.length)
      return this.handle(request, response, runs.use(id))
    }
    this.control ??= import('./control.ts').then(({ controlListener }) =>
      controlListener(runs, (switched) => switched === this.run && this.onSwitch?.()),
    )
    void this.control.then((listenerFor) => listenerFor(run)(request, response))
  }
}
