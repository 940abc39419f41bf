import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http'
import type { Run } from '../engine/run.ts'
import type { Instance } from '../setup/instance.ts'
import { forward } from './exchange.ts'

/** One instance's paths on a proxy: its provider routes and its control routes. */
export class Site {
  readonly instance: Instance
  /** The run of a call that names no other. */
  readonly run: Run
  private control: Promise<RequestListener> | undefined

  constructor(instance: Instance, run = instance.engine.root) {
    this.instance = instance
    this.run = run
  }

  /** Throws a `RepriseError` for a path that leads nowhere. */
  handle(request: IncomingMessage, response: ServerResponse): void {
    const url = request.url as string
    if (!url.startsWith('/_reprise/')) {
      return forward(request, response, this.instance.engine, this.instance.routes.resolve(url), this.run)
    }
    this.control ??= import('./control.ts').then(({ controlListener }) => controlListener(this))
    void this.control.then((listener) => listener(request, response))
  }
}
