// A request is keyed without being decoded, since a hit needs only digests, and decoding a prompt and encoding it
// again for the hash would cost more than parsing it. One accent would also double the size of the image beside it.

/** UTF-8 held as Latin-1: one character for each byte. ASCII reads the same either way. */
export type Utf8 = string

const BEYOND_ASCII = /[^\0-\x7f]/

export function decoded(bytes: Utf8): string {
  return BEYOND_ASCII.test(bytes) ? Buffer.from(bytes, 'latin1').toString() : bytes
}

export function encoded(text: string): Utf8 {
  return BEYOND_ASCII.test(text) ? Buffer.from(text).toString('latin1') : text
}

/** Unlike `join`, which would copy an image once for each level around it. */
export function joined(texts: readonly string[], separator: string): string {
  return texts.length === 0 ? '' : texts.reduce((all, text) => all + separator + text)
}

/** Of a character in a string, or of a byte in a buffer. */
export function countOf<Unit>(unit: Unit, within: { indexOf(unit: Unit, from?: number): number }): number {
  let count = 0
  for (let at = within.indexOf(unit); at >= 0; at = within.indexOf(unit, at + 1)) count++
  return count
}

/** Decoded when it is first read. */
export class LazyText {
  #pieces: string[]
  #text: string | undefined

  constructor(pieces: Utf8[]) {
    this.#pieces = pieces
  }

  get text(): string {
    return (this.#text ??= joined((this.#pieces = this.#pieces.map(decoded)), ''))
  }

  get pieces(): string[] | undefined {
    return this.#pieces.length > 1 && this.text ? this.#pieces : undefined
  }

  /** Lets go of any longer text that one of several pieces is a slice of. */
  detach(): void {
    if (this.#pieces.length > 1) this.#pieces = structuredClone(this.#pieces)
  }
}
