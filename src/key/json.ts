// JSON.parse rounds long numbers and moves integer-like names, and either could make two requests one.
import { isUtf8 } from 'node:buffer'
import { RepriseError } from '../errors.ts'
import { decoded, encoded, joined, type Utf8 } from './utf8.ts'

/** An exact JSON value. A scalar is its canonical literal, so a string includes its quotes. */
export type Json = string | Json[] | JsonObject

export class JsonObject {
  /** Canonically escaped, without quotes, in the order sent. A name may repeat. */
  readonly names: string[] = []
  readonly values: Json[] = []

  get(name: string): Json | undefined {
    const index = this.names.lastIndexOf(name)
    return index < 0 ? undefined : this.values[index]
  }

  /** A string member, unquoted but still escaped: meant for tags such as `type` and `role`. */
  tag(name: string): string | undefined {
    const value = this.get(name)
    return isString(value) ? value.slice(1, -1) : undefined
  }
}

export const MAX_DEPTH = 256

export function isString(value: Json | undefined): value is string {
  return typeof value === 'string' && value.charCodeAt(0) === QUOTE
}

export function parseJson(text: string, maxDepth = MAX_DEPTH): Json {
  const scanner = new Scanner(text, maxDepth)
  const value = scanner.value(0)
  scanner.expectEnd()
  return value
}

export function stringifyJson(value: Json): string {
  if (typeof value === 'string') return value
  if (Array.isArray(value)) return `[${joined(value.map(stringifyJson), ',')}]`
  const members = value.names.map((name, i) => `"${name}":${stringifyJson(value.values[i] as Json)}`)
  return `{${joined(members, ',')}}`
}

export function malformed(cause: string): RepriseError {
  return new RepriseError(
    'reprise_malformed',
    `The request body is not valid JSON: ${cause}. Send one JSON object, encoded as UTF-8.`,
  )
}

export function tooMany(limit: number, things: string): RepriseError {
  const message = `The request has over ${limit.toLocaleString('en')} ${things}, which is the limit. Split it up.`
  return new RepriseError('reprise_too_large', message, 413)
}

const MOST_VALUES = 1_000_000
const QUOTE = 0x22
const BACKSLASH = 0x5c
// The repeats are bounded, since the regular expression engine keeps a stack entry for each.
const CANONICAL_TEXT = /[^"\\\x00-\x1f]*(?:\\["\\bfnrt][^"\\\x00-\x1f]*){0,4096}/y
const ANY_TEXT = /[^"\\\x00-\x1f]*(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})[^"\\\x00-\x1f]*){0,4096}/y
const WORD_OR_NUMBER = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y
const CANONICAL_SCALAR = /^(?:[tfn]|-?\d{1,21}$|-?\d{1,6}\.\d{0,14}[1-9]$)/

export class Scanner {
  readonly text: string
  position = 0
  private readonly maxDepth: number
  private valuesLeft = Number.POSITIVE_INFINITY

  constructor(text: string, maxDepth = MAX_DEPTH) {
    this.text = text
    this.maxDepth = maxDepth
  }

  /** Skips white space and gives the next character's code: NaN at the end. */
  peek(): number {
    let code = this.text.charCodeAt(this.position)
    while (code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09) {
      code = this.text.charCodeAt(++this.position)
    }
    return code
  }

  /** For text that is `Utf8`. */
  skipByteOrderMark(): void {
    if (this.text.startsWith('\xef\xbb\xbf')) this.position = 3
  }

  take(character: string): boolean {
    if (this.peek() !== character.charCodeAt(0)) return false
    this.position++
    return true
  }

  expect(character: string): void {
    if (!this.take(character)) this.fail(`'${character}'`)
  }

  expectEnd(): void {
    if (!Number.isNaN(this.peek())) this.fail('nothing more')
  }

  /** A member's name and its colon. */
  name(): string {
    if (this.peek() !== QUOTE) this.fail('a quoted name')
    const name = this.string().slice(1, -1)
    this.expect(':')
    return name
  }

  /** A message or member of a request. Parsed, a value takes many times its bytes, so there is a limit. */
  part(depth: number): Json {
    this.valuesLeft = MOST_VALUES
    return this.value(depth)
  }

  /** `depth` counts the containers around the value. */
  value(depth: number): Json {
    if (--this.valuesLeft < 0) throw tooMany(MOST_VALUES, 'JSON values in one message or member')
    const code = this.peek()
    if (code === QUOTE) return this.string()
    if (code !== 0x7b && code !== 0x5b) return this.scalar()
    if (depth >= this.maxDepth) {
      throw new RepriseError(
        'reprise_too_deep',
        `The request is nested over ${this.maxDepth} deep, which is the limit. Flatten it.`,
      )
    }
    this.position++
    return code === 0x7b ? this.object(depth + 1) : this.array(depth + 1)
  }

  protected respelled(literal: string): string {
    return JSON.stringify(JSON.parse(literal))
  }

  protected ahead(): string {
    return this.text.slice(this.position, this.position + 4)
  }

  private object(depth: number): JsonObject {
    const object = new JsonObject()
    if (this.take('}')) return object
    do {
      object.names.push(this.name())
      object.values.push(this.value(depth))
    } while (this.take(','))
    this.expect('}')
    return object
  }

  private array(depth: number): Json[] {
    const items: Json[] = []
    if (this.take(']')) return items
    do items.push(this.value(depth))
    while (this.take(','))
    this.expect(']')
    return items
  }

  private string(): string {
    const start = this.position++
    this.skip(CANONICAL_TEXT)
    const canonical = this.text.charCodeAt(this.position) === QUOTE
    if (!canonical) this.skip(ANY_TEXT)
    if (this.text.charCodeAt(this.position) !== QUOTE) this.fail('a closing quote or a valid escape')
    const literal = this.text.slice(start, ++this.position)
    return canonical ? literal : this.respelled(literal)
  }

  private skip(pattern: RegExp): void {
    let before: number
    do {
      before = pattern.lastIndex = this.position
      pattern.test(this.text)
      this.position = pattern.lastIndex
    } while (this.position > before && this.text.charCodeAt(this.position) === BACKSLASH)
  }

  private scalar(): string {
    WORD_OR_NUMBER.lastIndex = this.position
    if (!WORD_OR_NUMBER.test(this.text)) this.fail('a value')
    const literal = this.text.slice(this.position, WORD_OR_NUMBER.lastIndex)
    this.position = WORD_OR_NUMBER.lastIndex
    return CANONICAL_SCALAR.test(literal) ? literal : canonicalNumber(literal)
  }

  private fail(expected: string): never {
    // No text is quoted: it could hold a credential.
    const found = this.position < this.text.length ? `found ${describe(this.ahead()[0])}` : 'it ended'
    throw malformed(`expected ${expected} but ${found}`)
  }
}

/** Its positions count bytes, and the names and strings that it gives are `Utf8`. */
export class ByteScanner extends Scanner {
  constructor(bytes: Buffer) {
    // Decoding would turn different invalid bytes into one replacement character.
    if (!isUtf8(bytes)) throw malformed('it holds bytes that are not UTF-8')
    super(bytes.toString('latin1'))
  }

  protected override respelled(literal: Utf8): Utf8 {
    return encoded(super.respelled(decoded(literal)))
  }

  protected override ahead(): string {
    return decoded(super.ahead())
  }
}

function describe(character = ''): string {
  return /[!-~]/.test(character)
    ? `'${character}'`
    : `U+${character.charCodeAt(0).toString(16).padStart(4, '0')}`
}

/** One spelling for each exact decimal value. */
function canonicalNumber(literal: string): string {
  const sign = literal.startsWith('-') ? '-' : ''
  const [mantissa = '', exponent = '0'] = literal.slice(sign.length).split(/[eE]/)
  if (exponent.length > 15) return literal
  const [whole = '', fraction = ''] = mantissa.split('.')
  const all = whole + fraction
  const first = all.search(/[1-9]/)
  if (first < 0) return `${sign}0`
  let end = all.length
  while (all[end - 1] === '0') end--
  const digits = all.slice(first, end)
  const point = whole.length - first + Number(exponent)
  if (point > 21 || point < -14) return `${sign}${digits}e${point - digits.length}`
  if (point <= 0) return `${sign}0.${'0'.repeat(-point)}${digits}`
  if (point >= digits.length) return sign + digits.padEnd(point, '0')
  return `${sign}${digits.slice(0, point)}.${digits.slice(point)}`
}
