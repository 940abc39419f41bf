// The rest of the waterfall, standing where a provider stands for the other doors.
import type { Answer, Client, UpstreamRequest } from '../upstream/exchange.ts'
import type { NextStream, StreamChunk } from './host.ts'

/** One call's way to the adapter. It keeps what the adapter gave, so that the host gets those very objects. */
export class Delegation {
  started = false
  /** What a later listener threw. */
  thrown: { error: unknown } | undefined
  private readonly next: NextStream
  private readonly sent = new Map<string, StreamChunk[]>()

  constructor(next: NextStream) {
    this.next = next
  }

  readonly send = ({ client }: UpstreamRequest): Promise<Answer> => {
    this.started = true
    const headers = { 'content-type': 'application/x-ndjson' }
    return Promise.resolve({ status: 200, headers, body: this.lines(client) })
  }

  /** The chunks in some whole lines of the engine's answer. */
  chunksIn(text: string): StreamChunk[] {
    const chunks: StreamChunk[] = []
    for (const line of text.split('\n')) {
      if (line)
        chunks.push((this.started && this.sent.get(line)?.shift()) || (JSON.parse(line) as StreamChunk))
    }
    return chunks
  }

  private async *lines(client: Client): AsyncIterable<Uint8Array> {
    let chunks: AsyncIterator<StreamChunk> | undefined
    let stopWaiting: ((nothing: undefined) => void) | undefined
    client.onGone(() => stopWaiting?.(undefined))
    try {
      chunks = this.next()[Symbol.asyncIterator]()
      while (!client.gone) {
        const pending = chunks.next()
        const result = await new Promise<IteratorResult<StreamChunk> | undefined>((resolve, reject) => {
          stopWaiting = resolve
          Promise.resolve(pending).then(resolve, reject)
        })
        if (result?.done) return
        if (result) yield this.lineOf(result.value)
      }
    } catch (error) {
      this.thrown = { error }
      throw error
    } finally {
      // Not awaited: a stalled adapter closes only after its next chunk, and must not hold the claim till then.
      void Promise.resolve(chunks?.return?.()).catch(() => {})
    }
    throw new Error('the host stopped reading')
  }

  private lineOf(chunk: StreamChunk): Buffer {
    const line = JSON.stringify(chunk)
    const alike = this.sent.get(line)
    if (alike) alike.push(chunk)
    else this.sent.set(line, [chunk])
    return Buffer.from(`${line}\n`)
  }
}
