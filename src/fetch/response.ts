// From the engine's answer to a web `Response`.
import type { Answer, Client } from '../upstream/exchange.ts'
import { isWhole } from '../upstream/exchange.ts'

export interface Caller {
  url: string
  client: Client
  signal: AbortSignal | null | undefined
  /** Called when the signal can no longer stop anything. */
  settled(): void
}

const WITHOUT_BODY = new Set([204, 205, 304])

let WholeResponse: ReturnType<typeof defineWholeResponse> | undefined

export function responseOf(answer: Answer, caller: Caller): Response {
  const { status, body } = answer
  if (isWhole(body)) {
    caller.settled()
    // Naming `Response` makes Node load its fetch, which a program that makes no call should not pay for.
    WholeResponse ??= defineWholeResponse()
    return new WholeResponse(answer, body, caller)
  }
  const stream = streamOf(body, caller)
  if (WITHOUT_BODY.has(status)) void stream.pipeTo(new WritableStream()).catch(() => {})
  const response = new Response(WITHOUT_BODY.has(status) ? null : stream, { status })
  addHeaders(response.headers, answer)
  return Object.defineProperty(response, 'url', { value: caller.url })
}

function addHeaders(to: Headers, { headers }: Answer): void {
  for (const name in headers) {
    const value = headers[name]
    if (typeof value === 'string') to.append(name, value)
    else for (const each of value ?? []) to.append(name, each)
  }
}

function streamOf(body: AsyncIterable<Uint8Array>, caller: Caller): ReadableStream<Uint8Array> {
  const { client, signal } = caller
  const chunks = body[Symbol.asyncIterator]()
  const leave = (): void => {
    caller.settled()
    client.hangUp()
  }
  return new ReadableStream({
    start(controller) {
      client.onGone(() => signal?.aborted && controller.error(signal.reason))
    },
    async pull(controller) {
      const next = await chunks.next().catch((cause: unknown) => {
        leave()
        // As Node's own fetch reports a cut.
        throw new TypeError('terminated', { cause })
      })
      if (client.gone) return
      // A copy, since the recorder still needs these bytes and a reader may transfer them.
      if (!next.done) return controller.enqueue(new Uint8Array(next.value))
      caller.settled()
      controller.close()
    },
    cancel: leave,
  })
}

/** Node's types declare these as fields, where they are accessors and methods. */
type Head = Pick<Response, 'status' | 'headers'>

/** A web stream costs more than the rest of a hit, so this makes one only for a caller that asks for it. */
function defineWholeResponse(): new (
  answer: Answer,
  content: string | Uint8Array,
  caller: Caller,
) => Response {
  class Whole extends (Response as new (body: null, init: ResponseInit) => Head) {
    readonly #answer: Answer
    readonly #content: string | Uint8Array
    readonly #caller: Caller
    #streamed: Response | undefined
    #used = false

    constructor(answer: Answer, content: string | Uint8Array, caller: Caller) {
      super(null, { status: answer.status })
      addHeaders(this.headers, answer)
      this.#answer = answer
      this.#content = content
      this.#caller = caller
    }

    get url(): string {
      return this.#caller.url
    }

    get body(): Response['body'] {
      return this.#ordinary().body
    }

    get bodyUsed(): boolean {
      return this.#used || this.#streamed?.bodyUsed === true
    }

    async text(): Promise<string> {
      const content = this.#content
      if (this.#streamed || this.#used || this.#caller.signal?.aborted) return this.#ordinary().text()
      this.#used = true
      return typeof content === 'string' ? content.replace(/^\ufeff/, '') : new TextDecoder().decode(content)
    }

    async json(): Promise<unknown> {
      return JSON.parse(await this.text())
    }

    arrayBuffer(): Promise<ArrayBuffer> {
      return this.#ordinary().arrayBuffer()
    }

    async bytes(): Promise<Uint8Array> {
      return new Uint8Array(await this.arrayBuffer())
    }

    blob(): Promise<Blob> {
      return this.#ordinary().blob()
    }

    formData(): Promise<FormData> {
      return this.#ordinary().formData()
    }

    clone(): Whole {
      if (this.bodyUsed) throw new TypeError('Response.clone: Body has already been consumed.')
      return new Whole(this.#answer, this.#content, this.#caller)
    }

    #ordinary(): Response {
      if (this.#streamed) return this.#streamed
      const { signal } = this.#caller
      const body = signal?.aborted
        ? new ReadableStream({ start: (controller) => controller.error(signal.reason) })
        : this.#content
      this.#streamed = new Response(body, { headers: this.headers })
      if (this.#used) void this.#streamed.body?.cancel().catch(() => {})
      return this.#streamed
    }
  }
  return Whole as unknown as ReturnType<typeof defineWholeResponse>
}
