/** Bytes on their way to one client. Writing never waits, and a cut comes after the bytes before it. */
export class Outbox implements AsyncIterable<Uint8Array> {
  private chunks: Uint8Array[] = []
  private ending: { error?: unknown } | undefined
  private abandoned = false
  private wakeReader: (() => void) | undefined
  private wakeWriter: (() => void) | undefined

  write(chunks: readonly Uint8Array[]): void {
    if (this.abandoned || chunks.length === 0) return
    for (const chunk of chunks) this.chunks.push(chunk)
    this.wakeReader?.()
  }

  /** With an error, the reader sees a cut. */
  end(error?: unknown): void {
    this.ending ??= { error }
    this.wakeReader?.()
  }

  /** The client has gone: nothing more is kept for it. */
  abandon(): void {
    this.abandoned = true
    this.chunks = []
    this.wakeWriter?.()
  }

  /** Resolves when the reader has taken all that was written. */
  async drained(): Promise<void> {
    if (this.chunks.length > 0) await new Promise<void>((resolve) => (this.wakeWriter = resolve))
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Uint8Array> {
    try {
      while (this.chunks.length > 0 || !this.ending) {
        if (this.chunks.length === 0) await new Promise<void>((resolve) => (this.wakeReader = resolve))
        const { chunks } = this
        this.chunks = []
        this.wakeWriter?.()
        for (const chunk of chunks) yield chunk
      }
      if (this.ending.error) throw this.ending.error
    } finally {
      this.abandon()
    }
  }
}
