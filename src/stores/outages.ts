// Keeps a failing server from delaying call after call, and notices by itself when it is back.
import { setTimeout as sleep } from 'node:timers/promises'
import { type Access, type Backend, Hiccup } from './backend.ts'
import { Silence, Watchdog } from './watchdog.ts'

const RETRY_PAUSES_MS = [0, 100, 400]
const PROBE_PAUSE_MS = 500

export class Outages {
  private readonly backend: Backend
  private readonly watchdog: Watchdog
  /** The failure that began each, by access and shard. */
  private readonly current = new Map<string, Error>()
  private closed = false

  constructor(backend: Backend) {
    this.backend = backend
    this.watchdog = new Watchdog(backend)
  }

  /** Fails at once during an outage. An error that the server answers with, such as "full", begins none. */
  async call<Result>(
    access: Access,
    name: string,
    action: (isRepeat: boolean) => Promise<Result>,
    sent?: number,
  ): Promise<Result> {
    let began: number | undefined
    for (let attempt = 0; ; attempt++) {
      const outage = this.current.size > 0 && this.outageFor(access, name)
      if (outage) throw outage
      began ??= performance.now()
      try {
        return await this.watchdog.watch(access, name, action(attempt > 0), sent)
      } catch (error) {
        if (!isOutage(error) || this.closed) throw error
        const pause = RETRY_PAUSES_MS[attempt]
        if (pause === undefined || error instanceof Silence || performance.now() - began > 1000) {
          void this.sitOut(access, name, error)
          throw error
        }
        await sleep(pause)
      }
    }
  }

  close(): void {
    this.closed = true
  }

  private outageFor(access: Access, name: string): Error | undefined {
    return this.current.get(this.scopeOf('read', name)) ?? this.current.get(this.scopeOf(access, name))
  }

  private scopeOf(access: Access, name: string): string {
    return `${access} ${this.backend.shardOf?.(name, access) ?? ''}`
  }

  /** Only the probe waits for the server, never a user's call. */
  private async sitOut(access: Access, name: string, failure: Error): Promise<void> {
    const scope = this.scopeOf(access, name)
    if (this.current.has(scope)) return
    this.current.set(scope, failure)
    do await sleep(PROBE_PAUSE_MS, undefined, { ref: false })
    while (
      !this.closed &&
      (await this.watchdog.watch(access, name, this.probe(access, name)).then(() => false, isOutage))
    )
    this.current.delete(scope)
  }

  private async probe(access: Access, name: string): Promise<unknown> {
    // Not the name that failed, which may be the only one that does. The same id leads to the same shard.
    const neighbour = name.replace(/^\w+/, 'damaged')
    if (access !== 'write') return this.backend.has(neighbour)
    const lease = this.backend.lease(neighbour)
    return (await lease.take()) && lease.drop()
  }
}

function isOutage(error: unknown): error is Error {
  return error instanceof Hiccup || error instanceof Silence
}
