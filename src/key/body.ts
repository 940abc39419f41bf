/** A request body, left in the pieces that it arrived in: joining a long history costs more than comparing it. */
export class Body {
  readonly chunks: readonly Buffer[]
  readonly length: number
  // Reads mostly move forward, so each starts from the chunk of the last.
  private index = 0
  private chunkStart = 0
  private joined: { start: number; bytes: Buffer } | undefined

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
    if (pieces.length === 1) return pieces[0] as Buffer
    return (this.joined = { start, bytes: Buffer.concat(pieces) }).bytes
  }

  /** The bytes of a range for keeping: they hold on to little else, and no caller can change them. */
  copy(start: number, end: number): Buffer {
    const { joined } = this
    const part =
      joined && start >= joined.start && joined.bytes.subarray(start - joined.start, end - joined.start)
    if (part && part.length === end - start && part.length > 0.9 * joined.bytes.length) return part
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
