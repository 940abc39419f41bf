import { Duplex } from 'node:stream'

type Done = (error?: Error | null) => void

/** One end of a connection inside this process, with as much of a socket as HTTP clients use. */
export class MemorySocket extends Duplex {
  connecting = false
  encrypted = false
  authorized = true
  alpnProtocol = false
  private peer: MemorySocket = this
  private resumePeer: Done | undefined
  private idle: NodeJS.Timeout | undefined

  /** The client's end, which says shortly that it has connected, and the other. */
  static pair(encrypted: boolean): [MemorySocket, MemorySocket] {
    const near = Object.assign(new MemorySocket({ allowHalfOpen: false }), { encrypted })
    const far = new MemorySocket({ allowHalfOpen: false })
    near.peer = far
    far.peer = near
    // A test's fake timers would hold back `process.nextTick`.
    void Promise.resolve().then(() => {
      near.emit('connect')
      if (encrypted) near.emit('secureConnect')
    })
    return [near, far]
  }

  override _write(chunk: Buffer, _encoding: string, done: Done): void {
    const { peer } = this
    this.idle?.refresh()
    peer.idle?.refresh()
    if (peer.destroyed || chunk.length === 0) return done()
    peer.resumePeer = done
    if (peer.push(chunk)) peer._read()
  }

  override _read(): void {
    const resume = this.resumePeer
    this.resumePeer = undefined
    resume?.()
  }

  override _final(done: Done): void {
    this.peer.push(null)
    done()
  }

  override _destroy(error: Error | null, done: Done): void {
    clearTimeout(this.idle)
    this.peer.push(null)
    this._read()
    done(error)
  }

  setTimeout(ms: number, onTimeout?: () => void): this {
    clearTimeout(this.idle)
    this.idle = ms > 0 ? setTimeout(() => this.emit('timeout'), ms).unref() : undefined
    return onTimeout && ms > 0 ? this.once('timeout', onTimeout) : this
  }

  destroySoon(): void {
    this.end(() => this.destroy())
  }

  address(): object {
    return {}
  }

  setNoDelay = (): this => this
  setKeepAlive = (): this => this
  ref = (): this => this
  unref = (): this => this
}
