import { hash } from 'node:crypto'

export function sha256(content: string | Uint8Array): string {
  return hash('sha256', content, 'hex')
}

/** One link of a conversation's chain: a message folded into the digest of all before it. */
export function chainDigest(previous: string, message: string): string {
  return sha256(`${previous}\n${message}`)
}

export function isDigest(text: unknown): text is string {
  return typeof text === 'string' && /^[0-9a-f]{64}$/.test(text)
}
