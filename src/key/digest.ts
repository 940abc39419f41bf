import { createHash, hash } from 'node:crypto'
import { joined } from './json.ts'

const SLICE_LENGTH = 2 ** 15

export function sha256(content: string | Uint8Array): string {
  const isLongText = typeof content === 'string' && content.length > SLICE_LENGTH
  return isLongText ? sha256OfPieces([content]) : hash('sha256', content, 'hex')
}

/** Joining or encoding a long text at once costs more in fresh memory than the hashing does. */
function sha256OfPieces(pieces: readonly string[]): string {
  const digest = createHash('sha256')
  for (const piece of pieces) {
    for (let start = 0, end = 0; start < piece.length; start = end) {
      end = start + SLICE_LENGTH
      if (startsPair(piece, end - 1)) end++
      digest.update(piece.slice(start, end))
    }
  }
  return digest.digest('hex')
}

/** Whether the first half of a surrogate pair stands here. */
export function startsPair(text: string, index: number): boolean {
  return (text.codePointAt(index) ?? 0) > 0xffff
}

/** One link of a conversation's chain: a message, given in pieces, folded into the digest of all before it. */
export function chainLink(previous: string, pieces: readonly string[]): { text: string; digest: string } {
  const start = `${previous}\n`
  if (pieces.length > 1) {
    return { digest: sha256OfPieces([start, ...pieces]), text: joined(pieces, '') }
  }
  const linked = start + pieces[0]
  // Hashing makes one flat string, so a slice of it lets go of the many that the message was built from.
  return { digest: sha256(linked), text: linked.slice(start.length) }
}

export function isDigest(text: unknown): text is string {
  return typeof text === 'string' && /^[0-9a-f]{64}$/.test(text)
}
