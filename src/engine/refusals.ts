// These texts are fixed, because some agents retry, or compact their context, on words and numbers in an error.
import { RepriseError } from '../errors.ts'
import type { Call } from './call.ts'
import type { Outcome } from './outcome.ts'

type Refused = Extract<Outcome, { kind: 'refused' }>

const ADVICE = 'Run `reprise why` for the cause and the remedy.'

/** Notes why strict mode cannot answer, and gives the error to throw. */
export function refuse(call: Call, outcome: Refused): RepriseError {
  call.trace.settle(outcome)
  if (outcome.why === 'store-failed') {
    return new RepriseError(
      'reprise_store',
      `reprise is in strict mode and its store cannot be read. ${ADVICE}`,
    )
  }
  const isCacheable = outcome.why !== 'not-cacheable' && outcome.why !== 'stateful'
  const cause = isCacheable ? 'has no recording of this request' : 'never records this kind of request'
  return new RepriseError('reprise_miss', `reprise is in strict mode and ${cause}. ${ADVICE}`)
}

export function tooLarge(maxBody: number): RepriseError {
  const limit = maxBody % 2 ** 20 === 0 ? `${maxBody / 2 ** 20} MiB` : `${maxBody} bytes`
  return new RepriseError(
    'reprise_too_large',
    `The request is over the limit of ${limit}. Raise --max-body.`,
    413,
  )
}

export function hungUp(): RepriseError {
  return new RepriseError('reprise_hung_up', 'The client hung up.', 499)
}

export function lostClaim(): RepriseError {
  const message = 'Another process recorded this request first. Send it again to get that answer.'
  return new RepriseError('reprise_lost_claim', message, 409)
}

export function signedForBedrock(): RepriseError {
  const cause = "AWS-signed requests, such as Bedrock's, are not supported: the signature covers the host."
  const remedy =
    "Call Bedrock's OpenAI-compatible endpoint with a Bedrock API key, or call it without reprise."
  return new RepriseError('reprise_signed_request', `${cause} ${remedy}`)
}
