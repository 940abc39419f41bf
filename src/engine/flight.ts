import { Client } from '../upstream/exchange.ts'

/** How long a provider may take to finish an answer that its last client has already taken as done. */
const CLOSING_GRACE_MS = 5000

/** One provider call, and the clients in this process that wait for it. */
export class Flight {
  /** Hangs up on the provider once nobody waits. */
  readonly audience = new Client()
  readonly landed: Promise<void>
  /** The answer has all but ended, so it is worth finishing for the store alone. */
  closing = false
  private waiting = 0
  private resolve: (() => void) | undefined
  private readonly onLanded: (() => void) | undefined

  constructor(client: Client, onLanded?: () => void) {
    this.landed = new Promise((resolve) => (this.resolve = resolve))
    this.onLanded = onLanded
    this.join(client)
  }

  join(client: Client): void {
    this.waiting++
    client.onGone(() => {
      this.waiting--
      if (this.closing) setTimeout(() => this.leaveIfAlone(), CLOSING_GRACE_MS).unref()
      else this.leaveIfAlone()
    })
  }

  /** Lets the waiters go on. Only the first call counts. */
  land(): void {
    if (!this.resolve) return
    this.onLanded?.()
    this.resolve()
    this.resolve = undefined
  }

  private leaveIfAlone(): void {
    if (this.waiting === 0) this.audience.hangUp()
  }
}
