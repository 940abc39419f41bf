import { createHash, hash } from 'node:crypto'

/** `latin1` is for a string that is `Utf8` already. */
type Encoding = 'utf8' | 'latin1'

const SLICE_LENGTH = 2 ** 15
const scratch = Buffer.allocUnsafeSlow(SLICE_LENGTH)

export function sha256(content: string | Uint8Array, encoding: Encoding = 'utf8'): string {
  if (typeof content !== 'string') return hash('sha256', content, 'hex')
  if (content.length > SLICE_LENGTH) return sha256OfPieces([content], encoding)
  return hash(
    'sha256',
    encoding === 'utf8' ? content : scratch.subarray(0, scratch.write(content, encoding)),
    'hex',
  )
}

/** Joining or encoding a long text at once costs more in fresh memory than the hashing does. */
function sha256OfPieces(pieces: readonly string[], encoding: Encoding): string {
  const digest = createHash('sha256')
  for (const piece of pieces) {
    for (let start = 0, end = 0; start < piece.length; start = end) {
      end = start + SLICE_LENGTH
      if (startsPair(piece, end - 1)) end++
      digest.update(piece.slice(start, end), encoding)
    }
  }
  return digest.digest('hex')
}

/** Whether the first half of a surrogate pair stands here. */
export function startsPair(text: string, index: number): boolean {
  return (text.codePointAt(index) ?? 0) > 0xffff
}

/** One link of a conversation's chain: a message, given in pieces, folded into the digest of all before it. */
export function chainLink(
  previous: string,
  pieces: string[],
  encoding: Encoding = 'utf8',
): { pieces: string[]; digest: string } {
  const start = `${previous}\n`
  if (pieces.length > 1) return { digest: sha256OfPieces([start, ...pieces], encoding), pieces }
  const linked = start + pieces[0]
  // Hashing makes one flat string, so a slice of it lets go of the many that the message was built from.
  return { digest: sha256(linked, encoding), pieces: [linked.slice(start.length)] }
}

export function isDigest(text: unknown): text is string {
  return typeof text === 'string' && /^[0-9a-f]{64}$/.test(text)
}
