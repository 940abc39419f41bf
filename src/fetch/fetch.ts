// Carries one call of `fetch` to the engine and its answer back.
import { type Engine, errorAnswer } from '../engine/engine.ts'
import type { Run } from '../engine/run.ts'
import { RepriseError } from '../errors.ts'
import type { Addresses } from '../setup/addresses.ts'
import { type Answer, Client, type Send } from '../upstream/exchange.ts'
import type { Target } from '../upstream/routes.ts'
import { type FetchInput, isRequest, urlOf } from './input.ts'
import { sendThrough } from './own-transport.ts'
import { readRequest } from './request.ts'
import { responseOf } from './response.ts'

export class FetchDoor {
  private readonly engine: Engine
  private readonly addresses: Addresses
  private readonly ordinaryFetch: typeof fetch
  /** Most programs call one address again and again. */
  private last: { url: string; target: Target | undefined } | undefined

  constructor(engine: Engine, addresses: Addresses, ordinaryFetch: typeof fetch) {
    this.engine = engine
    this.addresses = addresses
    this.ordinaryFetch = ordinaryFetch
  }

  async fetch(input: FetchInput, given: RequestInit | undefined, run: Run): Promise<Response> {
    const init = given ?? {}
    const url = urlOf(input)
    const signal = init.signal === undefined && isRequest(input) ? input.signal : init.signal
    const client = new Client()
    const hangUp = (): void => client.hangUp()
    const caller = { url, client, signal, settled: () => signal?.removeEventListener('abort', hangUp) }
    signal?.throwIfAborted()

    let target: Target | undefined
    try {
      target = this.targetOf(url)
    } catch (error) {
      if (error instanceof RepriseError) return responseOf(errorAnswer(error, url), caller)
      throw error
    }
    if (!target) return this.ordinaryFetch(input, given)

    signal?.addEventListener('abort', hangUp, { once: true })
    const { dispatcher, redirect = isRequest(input) ? input.redirect : 'follow' } = init
    const send =
      dispatcher || redirect !== 'follow'
        ? sendThrough(this.ordinaryFetch, { dispatcher, redirect })
        : undefined
    const answered = this.ask(target, readRequest(input, init, this.engine.maxBody), client, run, send)
    if (!signal) return responseOf(await answered, caller)
    const answer = await new Promise<Answer>((resolve, reject) => {
      answered.then(resolve, reject)
      client.onGone(() => reject(signal.reason))
    })
    return responseOf(answer, caller)
  }

  private ask(
    target: Target,
    sent: ReturnType<typeof readRequest>,
    client: Client,
    run: Run,
    send: Send | undefined,
  ): Promise<Answer> {
    if ('then' in sent) return sent.then((read) => this.ask(target, read, client, run, send))
    const { route, url, path } = target
    const { method, headers, body } = sent
    return this.engine.handle({ method, url, path, route, headers, body, client, run, send })
  }

  private targetOf(url: string): Target | undefined {
    if (this.last?.url !== url) {
      const parsed = new URL(url)
      // As in Node's own fetch, but without quoting the password.
      if (parsed.username || parsed.password)
        throw new TypeError('A request cannot be made to a URL that includes credentials.')
      this.last = { url, target: this.addresses.target(parsed) }
    }
    return this.last.target
  }
}
