export const bytesOf = (answer) => Buffer.concat(answer.chunks.map((chunk) => Buffer.from(chunk)))

/**
 * Throws unless each call got its own answer, byte for byte. A target that builds answers anew is held
 * only to their `gist`, such as the assembled text and tool calls.
 */
export function checkAnswers(calls, answers, gist) {
  const isRight = (call, { status, body }) => {
    if (status !== 200) return false
    const expected = bytesOf(call.answer)
    if (expected.equals(Buffer.from(body))) return true
    return gist !== undefined && gist(String(body)) === gist(String(expected))
  }
  const wrong = calls.flatMap((call, index) => (isRight(call, answers[index]) ? [] : [answers[index]]))
  if (wrong.length === 0) return
  const [{ status, body }] = wrong
  const how = status === 200 ? 'wrong' : `refused (HTTP ${status}: ${String(body).slice(0, 160)})`
  throw new Error(`${wrong.length} of ${calls.length} answers ${how}`)
}
