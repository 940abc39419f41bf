// Seeded, so that every run of the benchmark sends the same bytes.
const WORDS = `the a of to and in is that for with file test function value error request module return const
import change line build result check should because before after update string number index config server
client handler parse render query cache stream "quoted" it's {braces} (call) path/to/file.ts x=1; [0]`.split(
  /\s+/,
)
const RARE = ['naïve', 'größe', '→', '日本語', 'C:\\temp', '🙂']
const ID_LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789'

export class Random {
  #state

  constructor(seed) {
    this.#state = seed
  }

  /** A whole number below `limit`, from a 32-bit linear congruential generator's high bits. */
  below(limit) {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0
    return Math.floor((this.#state / 2 ** 32) * limit)
  }

  pick(items) {
    return items[this.below(items.length)]
  }

  id(length = 24) {
    return Array.from({ length }, () => this.pick(ID_LETTERS)).join('')
  }

  bytes(length) {
    return Buffer.alloc(length).map(() => this.below(256))
  }

  /** Prose with quotes, newlines and some non-ASCII, of about `bytes` once it is a JSON string. */
  text(bytes) {
    const words = []
    for (let size = 0; size < bytes; ) {
      const word = this.pick(this.below(100) === 0 ? RARE : WORDS) + (this.below(12) === 0 ? '\n' : ' ')
      words.push(word)
      size += Buffer.byteLength(JSON.stringify(word)) - 2
    }
    return words.join('')
  }

  shuffled(items) {
    const keyed = items.map((item) => ({ item, order: this.below(2 ** 32) }))
    return keyed.sort((a, b) => a.order - b.order).map(({ item }) => item)
  }
}
