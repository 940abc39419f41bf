// A request boiled down to a short string of fixed length, from which its likeness to another can be guessed.
// A slot is two Latin-1 characters. Some hold the hash of a part; the others hold the least hash of the
// words or messages that fall to them (one-permutation MinHash), so alike texts agree in many slots.

import type { Message, RequestRecord } from '../../key/request.ts'
import { withoutCallNumbers } from '../../key/tokens.ts'

const EMPTY = 0x3fff
/** Of a long text, this much of each end is read. */
const READ_LENGTH = 1500

/** In the order of their slots, after the number of messages. */
const PARTS = [
  { name: 'conversation', slots: 2, weight: 3 },
  { name: 'beforeLast', slots: 2, weight: 1.5 },
  { name: 'last', slots: 2, weight: 2 },
  { name: 'address', slots: 1, weight: 0.5 },
  { name: 'fields', slots: 2, weight: 0.5 },
  { name: 'messages', slots: 16, weight: 4 },
  { name: 'lastWords', slots: 24, weight: 3 },
  { name: 'openingWords', slots: 12, weight: 1 },
  { name: 'fieldWords', slots: 16, weight: 2 },
] as const
const LENGTH_WEIGHT = 1.5
export const SKETCH_LENGTH = 2 * PARTS.reduce((sum, { slots }) => sum + slots, 1)

export function sketchOf({ method, destination, headers, sample, fields, messages }: RequestRecord): string {
  const last = messages.slice(-1).map(gistOf).join()
  const hashes: Record<(typeof PARTS)[number]['name'], number[]> = {
    conversation: twice(messages.at(-1)?.digest),
    beforeLast: twice(messages.at(-2)?.digest),
    last: twice(last),
    address: [mix(hashOf(JSON.stringify([method, destination, headers, sample])))],
    fields: twice(fields.map(({ name, text, digest }) => name + (digest ?? text)).join()),
    messages: messages.map(messageHash),
    lastWords: wordHashes(last),
    openingWords: wordHashes(
      messages
        .slice(0, Math.min(2, messages.length - 1))
        .map(gistOf)
        .join(),
    ),
    fieldWords: wordHashes(fields.map(({ text }) => endsOf(text)).join()),
  }
  let sketch = slotText(Math.min(messages.length, EMPTY))
  for (const { name, slots } of PARTS) sketch += leastOf(hashes[name], slots)
  return sketch
}

function slotText(value: number): string {
  return String.fromCharCode(0x40 + (value >> 7), 0x40 + (value & 0x7f))
}

/** Gives a function that scores a sketch standing at an offset in some bytes: the higher, the more alike. */
export function scorerFor(request: RequestRecord): (bytes: Uint8Array, offset: number) => number {
  const slotAt = (bytes: Uint8Array, at: number): number =>
    (((bytes[at] as number) - 0x40) << 7) | ((bytes[at + 1] as number) - 0x40)
  const own = Buffer.from(sketchOf(request), 'latin1')
  const mine = Uint16Array.from({ length: own.length / 2 }, (_, slot) => slotAt(own, 2 * slot))
  return (bytes, offset) => {
    let score = LENGTH_WEIGHT / (1 + Math.abs(slotAt(bytes, offset) - (mine[0] as number)) / 2)
    let slot = 1
    for (let part = 0; part < PARTS.length; part++) {
      const { slots, weight } = PARTS[part] as (typeof PARTS)[number]
      let equal = 0
      let used = 0
      for (const end = slot + slots; slot < end; slot++) {
        const theirs = slotAt(bytes, offset + 2 * slot)
        if (theirs === EMPTY && mine[slot] === EMPTY) continue
        used++
        if (theirs === mine[slot]) equal++
      }
      if (equal > 0) score += (weight * equal) / used
    }
    return score
  }
}

function gistOf({ text }: Message): string {
  return withoutCallNumbers(endsOf(text))
}

/** Every later request of a conversation holds the same message again. */
const messageHashes = new WeakMap<Message, number>()

function messageHash(message: Message): number {
  let hash = messageHashes.get(message)
  if (hash === undefined) messageHashes.set(message, (hash = mix(hashOf(gistOf(message)))))
  return hash
}

/** One hash for each of two slots. */
function twice(text: string | undefined): number[] {
  if (!text) return []
  const hash = hashOf(text)
  return [mix(hash) & ~1, mix(~hash) | 1]
}

function endsOf(text: string): string {
  return text.length <= 2 * READ_LENGTH ? text : text.slice(0, READ_LENGTH) + text.slice(-READ_LENGTH)
}

const NO_HASH = 0x3fffffff
const least = new Int32Array(Math.max(...PARTS.map(({ slots }) => slots)))

function leastOf(hashes: number[], slots: number): string {
  least.fill(NO_HASH)
  for (const hash of hashes) least[hash % slots] = Math.min(hash, least[hash % slots] as number)
  let text = ''
  for (let slot = 0; slot < slots; slot++) {
    const hash = least[slot] as number
    text += slotText(hash === NO_HASH ? EMPTY : (hash >> 5) % EMPTY)
  }
  return text
}

/** Of each pair of neighbouring words. Outside Latin and its neighbours, a character counts as a word. */
function wordHashes(text: string): number[] {
  const hashes: number[] = []
  let previous = 0
  let word = 0
  for (let i = 0; i <= text.length; i++) {
    const code = i < text.length ? text.charCodeAt(i) : 0
    const isLetter = code > 127 || (code >= 48 && code <= 57) || ((code | 32) >= 97 && (code | 32) <= 122)
    if (isLetter) word = Math.imul(word ^ code, 0x01000193)
    if (word === 0 || (isLetter && code < 0x2000)) continue
    hashes.push(mix(Math.imul(previous, 31) + word))
    previous = word
    word = 0
  }
  return hashes
}

/** FNV-1a. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193)
  return hash
}

/** Spreads every bit of a hash over all the others, and keeps 30, which V8 holds without allocating. */
function mix(hash: number): number {
  const once = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  const again = Math.imul(once ^ (once >>> 13), 0xc2b2ae35)
  return (again ^ (again >>> 16)) & NO_HASH
}
