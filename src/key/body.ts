/** A request body, left in the pieces that it arrived in: joining a long history costs more than comparing it. */
export class Body {
  readonly chunks: readonly Buffer[]
  readonly length: number
  // Reads mostly move forward, so each starts from the chunk of the last.
  private index = 0
  private chunkStart = 0

  constructor(chunks: readonly Buffer[]) {
    this.chunks = chunks
    let length = 0
    for (const chunk of chunks) length += chunk.length
    this.length = length
  }

  static from(content: string | Uint8Array): Body {
    return new Body([typeof content === 'string' ? Buffer.from(content) : asBuffer(content)])
  }

  /** Whether exactly these bytes stand at the offset. */
  holds(bytes: Buffer, offset: number): boolean {
    if (offset < 0 || offset + bytes.length > this.length) return false
    for (let done = 0; done < bytes.length; ) {
      const chunk = this.seek(offset + done)
      const from = offset + done - this.chunkStart
      const count = Math.min(bytes.length - done, chunk.length - from)
      if (chunk.compare(bytes, done, done + count, from, from + count) !== 0) return false
      done += count
    }
    return true
  }

  /** The bytes of a range, which may share memory with the body. */
  bytes(start = 0, end = this.length): Buffer {
    const pieces = this.pieces(start, end)
    return pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces)
  }

  /** The bytes of a range in memory of their own, for keeping. */
  copy(start: number, end: number): Buffer {
    return Buffer.concat(this.pieces(start, end))
  }

  text(): string {
    return this.bytes().toString()
  }

  private pieces(start: number, end: number): readonly Buffer[] {
    if (start === 0 && end === this.length) return this.chunks
    const pieces: Buffer[] = []
    for (let at = start; at < end; ) {
      const piece = this.seek(at).subarray(at - this.chunkStart, end - this.chunkStart)
      pieces.push(piece)
      at += piece.length
    }
    return pieces
  }

  private seek(offset: number): Buffer {
    while (offset < this.chunkStart) this.chunkStart -= (this.chunks[--this.index] as Buffer).length
    for (;;) {
      const chunk = this.chunks[this.index] as Buffer
      if (offset < this.chunkStart + chunk.length) return chunk
      this.chunkStart += chunk.length
      this.index++
    }
  }
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}
