import { messageOf, RepriseError } from '../errors.ts'
import { destinationOf } from '../key/address.ts'
import { errorBodyFor, protocolFor } from '../protocols/index.ts'
import type { Protocol } from '../protocols/protocol.ts'
import type { Answer, Send } from '../upstream/exchange.ts'
import { type Call, checkAnswer, type DoorRequest, type Next, type Step, Trace } from './call.ts'
import { modelOf } from './keying.ts'
import { parseMode } from './modes.ts'
import type { CallReport, Observer } from './outcome.ts'
import { refuse, signedForBedrock, tooLarge } from './refusals.ts'
import { Run, type RunOptions } from './run.ts'

export interface EngineOptions {
  /** The first is outermost. */
  steps: readonly Step[]
  /** The mode, attempt values and so on outside a run, which runs inherit. */
  defaults: RunOptions
  maxBody: number
}

/** What every door stands in front of. */
export class Engine {
  /** Stands for calls outside any run, and is every run's ancestor. */
  readonly root: Run
  readonly maxBody: number
  private readonly pipeline: Next
  private readonly observers: Observer[] = []

  constructor({ steps, defaults, maxBody }: EngineOptions) {
    this.root = new Run(defaults)
    this.maxBody = maxBody
    this.pipeline = steps.reduceRight<Next>((next, step) => (call) => step(call, next), toProvider)
  }

  observe(observer: Observer): void {
    this.observers.push(observer)
  }

  openRun(options: RunOptions, parent = this.root): Run {
    const run = new Run(options, parent)
    for (const observer of this.observers) observer.runOpened?.(run)
    return run
  }

  /** Waits for its calls in flight. */
  async closeRun(run: Run): Promise<void> {
    await run.idle()
    for (const observer of this.observers) observer.runClosed?.(run)
  }

  /** Never rejects: our own errors are answers too, in the provider's envelope. */
  async handle(request: DoorRequest): Promise<Answer> {
    const { method, url, path, route, headers, body, client, send, run = this.root } = request
    const protocol = request.protocol ?? protocolFor(method, path)
    const trace = new Trace()
    const call: Call = {
      method,
      url,
      path,
      route,
      headers,
      body,
      client,
      send,
      run,
      protocol,
      mode: run.mode,
      trace,
    }
    const startedAt = Date.now()
    let answer: Answer
    let error: RepriseError | undefined
    run.callStarted()
    try {
      this.admit(call)
      answer = checkAnswer(await this.pipeline(call))
    } catch (thrown) {
      error = asRefusal(thrown, run)
      answer = errorAnswer(error, path, protocol)
      trace.outcome ??= { kind: 'rejected', code: error.code, message: error.message }
    }
    label(answer, trace)
    if (trace.pending) void trace.pending.finally(() => this.report(call, startedAt, error))
    else this.report(call, startedAt, error)
    return answer
  }

  private admit(call: Call): void {
    const { 'x-reprise-mode': mode, authorization } = call.headers
    const asked = mode === undefined ? undefined : parseMode(String(mode), 'The header x-reprise-mode')
    if (asked && !call.run.startedStrict) call.mode = asked
    call.trace.strict = call.mode === 'strict'
    if (call.body.length > this.maxBody) throw tooLarge(this.maxBody)
    if (typeof authorization === 'string' && authorization.startsWith('AWS4-HMAC-SHA256'))
      throw signedForBedrock()
  }

  private report(
    { run, mode, method, url, protocol, trace }: Call,
    startedAt: number,
    error?: RepriseError,
  ): void {
    const { request, recordings, outcome = { kind: 'bypass', why: 'step' } } = trace
    const report: CallReport = {
      run,
      startedAt,
      mode,
      method,
      destination: request?.destination ?? run.tokenizer().withoutCredentials(destinationOf(url)),
      protocol: protocol?.name,
      model: protocol && request && modelOf(protocol, request),
      request,
      recordings,
      outcome,
      error: error?.code,
    }
    for (const observer of this.observers) observer.call?.(report)
    run.callEnded()
  }
}

let sendOverHttp: Send | undefined

/** The pipeline's innermost end, and so the one place where strict mode has to hold. */
async function toProvider(call: Call): Promise<Answer> {
  if (call.mode === 'strict' || call.trace.strict)
    throw refuse(call, { kind: 'refused', why: 'not-cacheable' })
  const send = call.send ?? (sendOverHttp ??= (await import('../upstream/send.ts')).send)
  return send(call)
}

function asRefusal(thrown: unknown, run: Run): RepriseError {
  if (thrown instanceof RepriseError) return thrown
  const message = `reprise could not answer: ${run.tokenizer().text(messageOf(thrown))}`
  return new RepriseError('reprise_internal', message, 500, { cause: thrown })
}

export function errorAnswer(error: RepriseError, path: string, protocol?: Protocol): Answer {
  const headers: Answer['headers'] = { 'content-type': 'application/json', 'x-reprise-error': error.code }
  if (error.status < 500) headers['x-should-retry'] = 'false'
  if (error.status === 503) headers['retry-after'] = '1'
  return {
    status: error.status,
    headers,
    body: protocol?.errorBody(error) ?? errorBodyFor(path, error),
    error,
  }
}

function label({ headers }: Answer, { outcome, request }: Trace): void {
  const kind = outcome?.kind
  headers['x-reprise'] = kind === 'hit' ? 'hit' : kind === 'miss' || kind === 'refused' ? 'miss' : 'bypass'
  if (request) headers['x-reprise-key'] = request.key
  if (outcome && 'draw' in outcome && outcome.draw > 0) headers['x-reprise-draw'] = `${outcome.draw}`
}
