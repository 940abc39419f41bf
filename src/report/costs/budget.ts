// `--max-cost`: the innermost step, which stops live calls once the command has spent its limit.
import type { Call, Next, Step } from '../../engine/call.ts'
import { Flight } from '../../engine/flight.ts'
import { keyCall, modelOf } from '../../engine/keying.ts'
import { callLive, type LiveCall } from '../../engine/live.ts'
import type { Live } from '../../engine/outcome.ts'
import { hungUp } from '../../engine/refusals.ts'
import { RepriseError } from '../../errors.ts'
import { assemble, textOfPart } from '../../protocols/assemble.ts'
import type { Protocol } from '../../protocols/protocol.ts'
import type { Answer } from '../../upstream/exchange.ts'
import { isFree, OVER_BUDGET } from '../log/calls.ts'
import type { LogWriter } from '../log/log-writer.ts'
import { dollars } from '../text/words.ts'
import { loadPrices, type Pricer } from './prices.ts'

/** For answers that report no usage. Lower than prose needs, so that the guess errs on the dear side. */
const BYTES_PER_TOKEN = 3

export interface BudgetOptions {
  /** US dollars. */
  limit: number
  maxBody: number
  /** Where the command's processes tell each other what they have spent. */
  log: () => LogWriter
  warn: (message: string) => void
}

export function budgetStep(options: BudgetOptions): Step {
  const budget = new Budget(options)
  return (call, next) => budget.handle(call, next)
}

class Budget {
  private readonly options: BudgetOptions
  /** By model, its dearest call so far, which is what the next is expected to cost. Null if it has no price. */
  private readonly dearest = new Map<string, number | null>()
  private readonly inFlight = new Set<{ model: string }>()
  private readonly waiters: (() => void)[] = []

  constructor(options: BudgetOptions) {
    this.options = options
  }

  async handle(call: Call, next: Next): Promise<Answer> {
    const { protocol, trace } = call
    // Strict mode refuses the call further in.
    if (call.mode === 'strict' || call.method === 'GET' || isFree(protocol?.name)) return next(call)
    if (!protocol) {
      this.moneyLeft()
      return next(call)
    }
    // A pipeline need not have a cache that has read the request already.
    trace.request ??= (await keyCall(call, protocol, this.options.maxBody).catch(() => undefined))?.request
    const model = (trace.request && modelOf(protocol, trace.request)) ?? `the model at ${call.path}`
    const price = await loadPrices()
    for (let hasWaited = false; ; hasWaited = true) {
      let hasRoom = true
      try {
        if (call.client.gone) throw hungUp()
        hasRoom = this.hasRoomFor(model)
        if (hasRoom) return this.watch(call, next, protocol, model, price)
      } finally {
        // Waiters go one at a time, each waking the next.
        if (hasRoom && hasWaited) this.waiters.shift()?.()
      }
      await new Promise<void>((resolve) => this.waiters[hasWaited ? 'unshift' : 'push'](resolve))
    }
  }

  /** False while the calls in flight might spend the rest. A model's first call has no known cost. */
  private hasRoomFor(model: string): boolean {
    const left = this.moneyLeft()
    if (this.dearest.get(model) === null) {
      const remedy = 'Run without --max-cost, or use a model with a known price.'
      this.options.warn(
        `No price is known for ${model}, so --max-cost stopped its calls after the first. ${remedy}`,
      )
      throw new RepriseError(
        OVER_BUDGET,
        `reprise cannot keep to --max-cost: this model has no known price. ${remedy}`,
      )
    }
    let expected = 0
    for (const each of this.inFlight) expected += this.dearest.get(each.model) ?? Infinity
    return expected < left
  }

  /** Throws once there is none. The error has no numbers, since some agents retry on them. */
  private moneyLeft(): number {
    const { limit, warn } = this.options
    const log = this.options.log()
    const spent = [log.summary, ...log.others()].reduce((sum, each) => sum + each.charged, 0)
    if (spent < limit) return limit - spent
    warn(`--max-cost ${dollars(limit)} is spent, so live calls are stopped. Hits are still served.`)
    throw new RepriseError(
      OVER_BUDGET,
      'reprise stopped this call because --max-cost is spent. Raise it to go on.',
    )
  }

  private watch(call: Call, next: Next, protocol: Protocol, model: string, price: Pricer): Promise<Answer> {
    const reservation = { model }
    this.inFlight.add(reservation)
    let answerBytes = 0
    const keep: LiveCall['keep'] = ({ answer, verdict }) => {
      if (!verdict.usage)
        answerBytes = Buffer.byteLength(assemble(protocol, answer.events).map(textOfPart).join(''))
      return Promise.resolve({ why: 'mode' })
    }
    const finish = ({ status, usage, model: answeredBy }: Live): void => {
      if (status === 200) {
        const guess = { input: call.body.length / BYTES_PER_TOKEN, output: answerBytes / BYTES_PER_TOKEN }
        // The length of a request says nothing about the price of an image or of audio.
        const counts = usage ?? (protocol.pieces || protocol.repeats === 'same' ? guess : undefined)
        const priced = { destination: call.url, protocol: protocol.name, model, answeredBy }
        this.charge(model, counts && price(priced, counts))
      }
      this.inFlight.delete(reservation)
      this.waiters.shift()?.()
    }
    const { request } = call.trace
    return callLive({ call, protocol, request, flight: new Flight(call.client), keep, finish }, next)
  }

  private charge(model: string, cost: number | undefined): void {
    this.dearest.set(model, cost === undefined ? null : Math.max(cost, this.dearest.get(model) ?? 0))
    const log = this.options.log()
    log.summary.charged += cost ?? 0
    log.flush()
  }
}
