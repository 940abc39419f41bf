import { randomUUID } from 'node:crypto'
import type { Step } from '../engine/call.ts'
import { errorAnswer } from '../engine/engine.ts'
import { RepriseError } from '../errors.ts'
import { sha256 } from '../key/digest.ts'
import { toolProtocol } from '../protocols/tool.ts'
import type { FaultParams } from './schemas.ts'

export const rateOf = ({ rate, failure_rate }: FaultParams): number =>
  Math.min(1, Math.max(0, rate || failure_rate || 0))

/** Fails each model call independently. With a seed, the nth call meets the same fate in every process. */
export function faultStep(params: FaultParams): Step {
  const rate = rateOf(params)
  const codes = [params.status_codes, params.errors].find((list) => list?.length) ?? [503]
  const seed = params.seed ?? randomUUID()
  let rolls = 0
  const roll = (): number => Number.parseInt(sha256(`${seed} ${rolls++}`).slice(0, 12), 16) / 2 ** 48

  return async (call, next) => {
    const isModelCall = call.protocol && call.protocol !== toolProtocol && call.method === 'POST'
    if (!isModelCall || roll() >= rate) return next(call)
    const status = codes[Math.floor(roll() * codes.length)] as number
    const message = `${status}: ${params.message || 'injected fault'}`
    const answer = errorAnswer(
      new RepriseError('reprise_injected_fault', message, status),
      call.path,
      call.protocol,
    )
    // The point is to see what the client does with this status by itself.
    delete answer.headers['x-should-retry']
    return answer
  }
}
