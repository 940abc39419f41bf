import { clearInterval, setInterval } from 'node:timers'
import type { Access, Backend } from './backend.ts'

/** One request meets at most three silences, which keeps its whole delay under ten seconds. */
export const SILENCE_MS = 3000
const TICK_MS = 250
/** A large value takes its time, as long as it moves at 256 KiB a second. */
const BYTES_PER_TICK = 64 * 1024
/** Sending shows no progress, so it is given time for 4 MiB a second. */
const SENT_PER_TICK = 2 ** 20

interface Watched {
  access: Access
  name: string
  ticksLeft: number
  received: number | undefined
  reject(error: Error): void
}

/**
 * Fails the calls that a server leaves unanswered. It counts ticks and not time, so that a process that was
 * itself blocked does not blame the server. Its timer is what keeps the process alive during a call.
 */
export class Watchdog {
  private readonly backend: Backend
  private readonly watched = new Set<Watched>()
  private timer: NodeJS.Timeout | undefined

  constructor(backend: Backend) {
    this.backend = backend
  }

  watch<Result>(access: Access, name: string, call: Promise<Result>, sent = 0): Promise<Result> {
    return new Promise((resolve, reject) => {
      const ticksLeft = SILENCE_MS / TICK_MS + Math.floor(sent / SENT_PER_TICK)
      const watched = { access, name, ticksLeft, received: undefined, reject }
      this.watched.add(watched)
      this.timer ??= setInterval(() => this.tick(), TICK_MS)
      this.timer.ref()
      call.then(
        (result) => {
          this.forget(watched)
          resolve(result)
        },
        (error: Error) => {
          this.forget(watched)
          reject(error)
        },
      )
    })
  }

  private forget(watched: Watched): void {
    this.watched.delete(watched)
    if (this.watched.size === 0) this.timer?.unref()
  }

  private tick(): void {
    if (this.watched.size === 0) {
      clearInterval(this.timer)
      this.timer = undefined
    }
    for (const watched of this.watched) {
      const received = this.backend.bytesReceived(watched.name, watched.access)
      const isMoving = received - (watched.received ?? received) >= BYTES_PER_TICK
      watched.received = received
      if (isMoving || --watched.ticksLeft > 0) continue
      this.forget(watched)
      watched.reject(new Silence(`it did not answer within ${SILENCE_MS / 1000} s`))
      this.backend.abandon(watched.name, watched.access)
    }
  }
}

export class Silence extends Error {}
