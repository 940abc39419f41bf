// The rest of the waterfall, standing where a provider stands for the other doors.
import { Outbox } from '../engine/outbox.ts'
import type { Answer, Client, UpstreamRequest } from '../upstream/exchange.ts'
import type { NextStream, StreamChunk } from './host.ts'

/** In characters. Chunks that come at once go to the engine together, as they would in a provider's packet. */
const LONGEST_BURST = 2 ** 14

/** One call's way to the adapter. It keeps what the adapter gave, so that the host gets those very objects. */
export class Delegation {
  started = false
  /** What a later listener threw. */
  thrown: { error: unknown } | undefined
  private readonly next: NextStream
  /** By their place in the stream, until the engine gives them back. */
  private readonly sent = new Map<number, { line: string; chunk: StreamChunk }>()
  private sentCount = 0
  private returnedCount = 0

  constructor(next: NextStream) {
    this.next = next
  }

  readonly send = ({ client }: UpstreamRequest): Promise<Answer> => {
    this.started = true
    const body = new Outbox()
    // At once: a stalled adapter closes only after its next chunk, and must not hold the claim till then.
    client.onGone(() => {
      body.end(new Error('the host stopped reading'))
      body.abandon()
    })
    if (!client.gone) void this.pump(body, client)
    return Promise.resolve({ status: 200, headers: { 'content-type': 'application/x-ndjson' }, body })
  }

  /** The chunk for the next line of the engine's answer. */
  chunkOf(line: string): StreamChunk {
    const own = this.sent.get(this.returnedCount)
    if (own?.line !== line) return JSON.parse(line) as StreamChunk
    this.sent.delete(this.returnedCount++)
    return own.chunk
  }

  private async pump(body: Outbox, client: Client): Promise<void> {
    let burst = ''
    const flush = (): void => {
      if (burst) body.write([Buffer.from(burst)])
      burst = ''
    }
    try {
      for await (const chunk of this.next()) {
        if (client.gone) break
        const line = JSON.stringify(chunk)
        this.sent.set(this.sentCount++, { line, chunk })
        // That comes when the adapter has to wait for its provider.
        if (!burst) process.nextTick(flush)
        burst += `${line}\n`
        if (burst.length < LONGEST_BURST) continue
        flush()
        await body.drained()
      }
    } catch (error) {
      this.thrown = { error }
    }
    flush()
    body.end(this.thrown && new Error('the adapter threw'))
  }
}
