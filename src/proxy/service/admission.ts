// Bounds the memory of requests in flight. One that does not fit waits unread, so its body stays with its client.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Call, Step } from '../../engine/call.ts'
import { RepriseError } from '../../errors.ts'
import { isWhole } from '../../upstream/exchange.ts'

/** A body is held as its chunks, joined, as text, as canonical text, and on its way to the store. */
const COPIES = 5
/** An answer that is still arriving is held as text, and as bytes until its client has taken them. */
const ANSWER_COPIES = 2
/** Sockets and their buffers. */
const BYTES_PER_CALL = 128 * 1024
/** How much JSON is taken to shrink, since its real size shows only after it is let in. */
const COMPRESSION = 10
const LONGEST_WAIT_MS = 30_000
const MOST_WAITING = 2048
const CROWDED_BYTES = 16 * 2 ** 20

interface Waiter {
  bytes: number
  enter(): void
}

export class Admission {
  /** Bytes set aside for the calls in flight. */
  held = 0
  calls = 0
  readonly limit: number
  readonly waiting = new Set<Waiter>()
  private readonly maxBody: number

  constructor(limit: number, maxBody: number) {
    this.limit = limit
    this.maxBody = maxBody
  }

  /** Calls `proceed` once there is room. `refuse` may also follow it, for a body that announced no length. */
  admit(
    request: IncomingMessage,
    response: ServerResponse,
    proceed: () => void,
    refuse: (error: RepriseError) => void,
  ): void {
    const { 'content-length': length = 0, 'content-encoding': encoding = 'identity' } = request.headers
    const weight = COPIES * (encoding === 'identity' ? 1 : COMPRESSION)
    // A body over the limit is refused unread, and should hear so at once.
    const expected =
      Number(length) > this.maxBody ? 0 : Math.min(Number(length) * weight, this.maxBody * COPIES)
    const bytes = BYTES_PER_CALL + expected
    const enter = (): void => {
      this.hold(request, response, bytes, weight, refuse)
      proceed()
    }
    if (this.waiting.size === 0 && this.fits(bytes)) enter()
    else if (this.waiting.size < MOST_WAITING) this.wait(response, bytes, enter, refuse)
    else refuse(overloaded())
  }

  /** The innermost step. A paid answer is never refused or slowed, so what it takes makes new requests wait. */
  readonly countAnswer: Step = async (call, next) => {
    const answer = await next(call)
    // Other endpoints' answers only pass through.
    return call.protocol && !isWhole(answer.body)
      ? { ...answer, body: this.counted(answer.body, call) }
      : answer
  }

  private async *counted(body: AsyncIterable<Uint8Array>, { trace }: Call): AsyncIterable<Uint8Array> {
    let bytes = 0
    try {
      for await (const chunk of body) {
        bytes += chunk.length * ANSWER_COPIES
        this.held += chunk.length * ANSWER_COPIES
        yield chunk
      }
    } finally {
      // It is held until it is stored.
      void Promise.resolve(trace.pending).finally(() => this.free(bytes))
    }
  }

  private free(bytes: number): void {
    this.held -= bytes
    if (this.waiting.size > 0) this.letIn()
  }

  /** Alone, a call of any size fits. */
  private fits(bytes: number): boolean {
    return this.calls === 0 || this.held + bytes <= this.limit
  }

  private hold(
    request: IncomingMessage,
    response: ServerResponse,
    bytes: number,
    weight: number,
    refuse: (error: RepriseError) => void,
  ): void {
    this.held += bytes
    this.calls++
    if (this.calls > 1 && this.held > CROWDED_BYTES) collectGarbageSooner()
    let isOver = false
    // A request that is queued behind another on its connection closes without its response doing so.
    const release = (): void => {
      if (isOver) return
      isOver = true
      this.calls--
      this.free(bytes)
    }
    const grow = (more: number): void => {
      if (isOver) return
      bytes += more
      this.held += more
    }
    // A hit is written whole, and stays here until its client has read it.
    response.on('close', release).on('prefinish', () => grow(response.writableLength))
    if (!response.socket) request.socket.once('close', release)
    if (request.headers['transfer-encoding'] === undefined) return
    // `on` would start the flow, and a reader that comes a moment later would find the body gone.
    request.prependListener('data', ({ length }: Buffer) => {
      if (isOver || response.headersSent) return
      grow(length * weight)
      if (this.held <= this.limit || this.calls === 1) return
      refuse(overloaded())
      release()
    })
  }

  private wait(
    response: ServerResponse,
    bytes: number,
    enter: () => void,
    refuse: (error: RepriseError) => void,
  ): void {
    const timer = setTimeout(() => {
      leave()
      refuse(overloaded())
    }, LONGEST_WAIT_MS).unref()
    const leave = (): void => {
      clearTimeout(timer)
      if (this.waiting.delete(waiter)) this.letIn()
    }
    const waiter = {
      bytes,
      enter() {
        clearTimeout(timer)
        if (!response.req.destroyed) enter()
      },
    }
    this.waiting.add(waiter)
    response.on('close', leave)
  }

  /** In order of arrival, so that small requests cannot starve a large one. */
  private letIn(): void {
    for (const waiter of this.waiting) {
      if (!this.fits(waiter.bytes)) return
      this.waiting.delete(waiter)
      waiter.enter()
    }
  }
}

let isCollectingSooner = false

/**
 * V8 lets the heap grow to four times what is alive, which under load would void the bound.
 * Set late, because a changed flag slows the loading of Node's own modules.
 */
function collectGarbageSooner(): void {
  if (!isCollectingSooner) process.getBuiltinModule('node:v8').setFlagsFromString('--heap-growing-percent=30')
  isCollectingSooner = true
}

function overloaded(): RepriseError {
  const message = 'reprise has no room for this request now. Send it again, or raise --max-in-flight.'
  return new RepriseError('reprise_overloaded', message, 503)
}
