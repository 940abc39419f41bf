import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http'
import type { Run } from '../engine/run.ts'
import type { Instance } from '../setup/instance.ts'
import { followOuterMode } from '../setup/mode-switch.ts'
import { forward } from './exchange.ts'
import { OpenRuns } from './open-runs.ts'

/** Below an open run's path, every path means what it means at the top, inside that run. */
const IN_RUN = /^\/_reprise\/runs\/([^/?]+)(?=\/)/

interface SiteOptions {
  /** What stands before all of its paths, and is taken off before it gets a request. */
  basePath?: string
  /** Hears that a client has switched the mode of its run. */
  onSwitch?: () => void
}

/** One instance's paths on a proxy: its provider routes and its control routes. */
export class Site {
  readonly instance: Instance
  /** The run of a call that names no other. */
  readonly run: Run
  private readonly runs: OpenRuns
  private readonly followMode: () => void
  private readonly options: SiteOptions
  private control: Promise<(run: Run) => RequestListener> | undefined

  constructor(instance: Instance, run = instance.engine.root, options: SiteOptions = {}) {
    this.instance = instance
    this.run = run
    this.runs = new OpenRuns(instance)
    this.followMode = followOuterMode(instance.settings.env, run, instance.settings.mode)
    this.options = options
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
    const { basePath = '', onSwitch } = this.options
    this.control ??= import('./control.ts').then(({ controlListener }) =>
      controlListener(runs, basePath, (switched) => switched === this.run && onSwitch?.()),
    )
    void this.control.then((listenerFor) => listenerFor(run)(request, response))
  }
}
