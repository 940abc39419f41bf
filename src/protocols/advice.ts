// Errors that a provider gives when a live turn follows replayed ones. Gateways pass them on in any format.

const RECORD_AGAIN = 'Record the run again from its first turn with --mode record'

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [
    /bound to a different conversation/,
    'The provider refused a thinking block, because its signature covers all that came before it. ' +
      'If earlier turns were replayed, they were recorded with another workspace path, run id or tool-call id. ' +
      `${RECORD_AGAIN}, use the same path in every attempt, or let the provider drop the block with ` +
      'thinking.block_binding.prefix_mismatch_behavior: "drop_block".',
  ],
  [
    /invalid_encrypted_content/,
    'The provider could not decrypt the reasoning of an earlier turn. ' +
      'If that turn was replayed, it was recorded with another account or endpoint. ' +
      `${RECORD_AGAIN}, or use the account that recorded it.`,
  ],
  [
    /previous_response_not_found|(?:Previous response|Item) with id \S+ not found/,
    'The provider does not have the earlier response that this request names. ' +
      'If that turn was replayed, its id has expired or belongs to the account that recorded it. ' +
      `${RECORD_AGAIN}. With store: false and the whole history in each request, recordings do not age.`,
  ],
  [
    /previous_message_id.{0,200}(?:not found|expired)|(?:not.found|expired).{0,200}previous_message_id/i,
    'The provider does not have the thread that this request continues. ' +
      'If the turn before was replayed, its id has expired or belongs to the account that recorded it. ' +
      `${RECORD_AGAIN}, or send the whole history in each request.`,
  ],
]

export function advise(status: number, body: string): string | undefined {
  return status === 400 || status === 404 ? ADVICE.find(([sign]) => sign.test(body))?.[1] : undefined
}
