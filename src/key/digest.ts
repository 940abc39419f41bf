import { hash } from 'node:crypto'

export function sha256(content: string | Uint8Array): string {
  return hash('sha256', content, 'hex')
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
