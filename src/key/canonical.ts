import { sha256 } from './digest.ts'
import { isString, type Json, JsonObject } from './json.ts'
import { type Held, isDistinctiveId, type Tokenizer, token } from './tokens.ts'
import { decoded, type Utf8 } from './utf8.ts'

/**
 * How a protocol treats one place in a request. A shape applies to each item of an array, and a place
 * with no shape is kept whole and in order.
 * - `omitted`: has no bearing on the answer.
 * - `secret`: a credential.
 * - `headers`: HTTP headers. Those named like a credential are secret; the rest count, by their digest.
 * - `sealed`: signed, encrypted or encoded, so attempt values stay as they are.
 * - `call-id` and `call-reference`: a tool call's label, and a later use of it.
 */
export type Shape =
  'omitted' | 'secret' | 'headers' | 'sealed' | 'call-id' | 'call-reference' | Level | ShapeChoice
/** An object that the protocol defines, so that the order of its members means nothing. */
export type Level = { readonly [name: string]: Shape }
export type ShapeChoice = (value: string | JsonObject) => Shape | undefined

export function omit(...names: string[]): Level {
  return Object.fromEntries(names.map((name) => [name, 'omitted']))
}

/** Chooses an object's shape by its `type`. */
export function byType(choose: (type: string, value: JsonObject) => Shape | undefined): ShapeChoice {
  return (value) => (value instanceof JsonObject ? choose(value.tag('type') ?? '', value) : undefined)
}

export function memberShape(level: Level, name: string): Shape | undefined {
  return Object.hasOwn(level, name) ? level[name] : undefined
}

/** What writing one value came across. */
export interface Findings {
  held: Held
  /** Tool-call ids that first appear here. */
  declared: string[]
  secrets: string[]
}

const HUGE_LENGTH = 2 ** 20
/** Canonical JSON never holds it. */
export const GAP = '\0'
const SECRET_HEADER = /auth|key|token|secret|cookie|passw|sig|session|credential/i
const KEY_LIKE = /^[\w.=+-]+$/
const FROM_DIGIT = /\d[\w-]*/g

function isWordCode(code: number): boolean {
  const letter = code | 0x20
  return (letter >= 0x61 && letter <= 0x7a) || code === 0x5f || code === 0x2d
}

/** Writes values in the one spelling that is hashed and stored. It takes what a `ByteScanner` gives. */
export class CanonicalWriter {
  /** Each tool-call id so far, with its number. */
  readonly ids = new Map<string, number>()
  private readonly tokenizer: Tokenizer
  private findings = noFindings()
  private inConversation = false
  /** The strings that belong in the gaps of the message being written. */
  private readonly huge: Utf8[] = []

  constructor(tokenizer: Tokenizer) {
    this.tokenizer = tokenizer
  }

  /** Gives what was found since the last call, if anything. */
  takeFindings(): Findings | undefined {
    const { held, declared, secrets } = this.findings
    if (held.size + declared.length + secrets.length === 0) return undefined
    this.findings = noFindings()
    return { held, declared, secrets }
  }

  /**
   * Gives the text in pieces, so that a huge string such as an image is never copied. Only messages number ids,
   * so that other members read the same whatever history they follow.
   */
  message(value: Json, shape: Shape | undefined): Utf8[] {
    this.inConversation = true
    const text = this.write(value, shape)
    this.inConversation = false
    return this.huge.length === 0 ? [text] : withGapsFilled(text, this.huge.splice(0))
  }

  write(value: Json, given: Shape | undefined): Utf8 {
    if (Array.isArray(value)) {
      let text = ''
      for (const item of value) text += text ? `,${this.write(item, given)}` : this.write(item, given)
      return `[${text}]`
    }
    let shape = given
    while (typeof shape === 'function') shape = shape(value)
    if (typeof value !== 'string') return this.object(value, shape)
    if (!isString(value)) return value
    const text = this.string(value, shape)
    if (text.length < HUGE_LENGTH || !this.inConversation) return text
    this.huge.push(text)
    return GAP
  }

  name(name: Utf8, shape?: Shape): Utf8 {
    return this.tokenizer.literal(`"${name}"`, shape === 'sealed', this.findings.held)
  }

  private object({ names, values }: JsonObject, shape: Shape | undefined): Utf8 {
    const level = typeof shape === 'object' ? shape : undefined
    const inherited = shape === 'sealed' || shape === 'secret' || shape === 'headers' ? shape : undefined
    const order = level && sortedOrder(names.map(decoded))
    let text = ''
    for (let i = 0; i < names.length; i++) {
      const index = order ? (order[i] as number) : i
      const name = names[index] as string
      const value = values[index] as Json
      let member = level ? memberShape(level, name) : inherited
      if (typeof member === 'function' && !Array.isArray(value)) member = member(value)
      if (member === 'omitted') continue
      if (member === 'headers' && !level && SECRET_HEADER.test(name)) member = 'secret'
      text += `${text ? ',' : ''}${this.name(name, inherited)}:${this.write(value, member)}`
    }
    return `{${text}}`
  }

  private string(literal: Utf8, shape: Shape | undefined): Utf8 {
    if (shape === 'secret' || shape === 'headers') {
      const value = (JSON.parse(decoded(literal)) as string).replace(/^Bearer /i, '')
      if (shape === 'secret' || (KEY_LIKE.test(value) && /\d/.test(value))) this.findings.secrets.push(value)
      return `"${token(shape === 'secret' ? 'credential' : `sha256-${sha256(literal, 'latin1')}`)}"`
    }
    if ((shape === 'call-id' || shape === 'call-reference') && this.inConversation && literal !== '""') {
      const id = JSON.parse(decoded(literal)) as string
      if (shape === 'call-id' && !this.ids.has(id)) {
        this.ids.set(id, this.ids.size)
        this.findings.declared.push(id)
      }
      const number = this.ids.get(id)
      if (number !== undefined) return `"${token(`call-${number}`)}"`
    }
    const text = this.tokenizer.literal(literal, shape === 'sealed', this.findings.held)
    return this.inConversation && this.ids.size > 0 && shape !== 'sealed' ? this.numberMentions(text) : text
  }

  /** Text that names a call must follow its number, or it would name another call in a request with the same key. */
  private numberMentions(literal: Utf8): Utf8 {
    let result = ''
    let done = 0
    FROM_DIGIT.lastIndex = 0
    for (let match = FROM_DIGIT.exec(literal); match; match = FROM_DIGIT.exec(literal)) {
      let start = match.index
      while (isWordCode(literal.charCodeAt(start - 1))) start--
      // The letter of an escape such as \n is no part of the word.
      if (literal[start - 1] === '\\' && literal[start - 2] !== '\\') start++
      const word = literal.slice(start, FROM_DIGIT.lastIndex)
      if (!isDistinctiveId(word) || !this.ids.has(word)) continue
      result += literal.slice(done, start) + token(`call-${this.ids.get(word)}`)
      done = FROM_DIGIT.lastIndex
    }
    return done === 0 ? literal : result + literal.slice(done)
  }
}

/** The text in pieces, with a filling in place of each `GAP`. */
export function withGapsFilled(text: string, fillings: readonly (string | string[])[]): string[] {
  return text.split(GAP).flatMap((piece, i) => [piece, fillings[i] ?? []].flat())
}

function noFindings(): Findings {
  return { held: new Map(), declared: [], secrets: [] }
}

/** Stable, so that a repeated name keeps its meaning. Most objects have a few members, and `sort` is slow to start. */
function sortedOrder(names: string[]): number[] {
  const order = names.map((_, index) => index)
  if (names.length > 16) return order.sort((a, b) => compareNames(names[a] as string, names[b] as string))
  for (let i = 1; i < names.length; i++) {
    let to = i
    for (; to > 0 && (names[order[to - 1] as number] as string) > (names[i] as string); to--) {
      order[to] = order[to - 1] as number
    }
    order[to] = i
  }
  return order
}

export function compareNames(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0
}
