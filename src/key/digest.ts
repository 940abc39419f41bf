import { createHash, hash } from 'node:crypto'

const PIECE_LENGTH = 2 ** 15

export function sha256(content: string | Uint8Array): string {
  if (typeof content !== 'string' || content.length <= PIECE_LENGTH) return hash('sha256', content, 'hex')
  // Encoding a long text at once costs more in fresh memory than the hashing does.
  const digest = createHash('sha256')
  for (let start = 0, end = 0; start < content.length; start = end) {
    end = start + PIECE_LENGTH
    if (startsPair(content, end - 1)) end++
    digest.update(content.slice(start, end))
  }
  return digest.digest('hex')
}

/** Whether the first half of a surrogate pair stands here. */
export function startsPair(text: string, index: number): boolean {
  return (text.codePointAt(index) ?? 0) > 0xffff
}

/** One link of a conversation's chain: a message folded into the digest of all before it. */
export function chainLink(previous: string, message: string): { text: string; digest: string } {
  const linked = `${previous}\n${message}`
  // Hashing makes one flat string, so a slice of it lets go of the pieces that the message was built from.
  return { digest: sha256(linked), text: linked.slice(previous.length + 1) }
}

export function isDigest(text: unknown): text is string {
  return typeof text === 'string' && /^[0-9a-f]{64}$/.test(text)
}
