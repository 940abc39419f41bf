import { escapedPattern, type Form, PATH_END, spellingsOf, startsAtBoundary, WORD_END } from './spellings.ts'
import { decoded, encoded, type Utf8 } from './utf8.ts'
import { type ResolvedValues, VALUE_NAMES, type ValueName } from './values.ts'

export const TOKEN_START = '{{reprise:'
const SHORTEST_CREDENTIAL = 16

export function token(name: string): string {
  return `${TOKEN_START}${name}}}`
}

/** Tool calls are numbered through a conversation, so one more or less renumbers all after it. */
export function withoutCallNumbers(text: string): string {
  return text.includes('{{reprise:call-')
    ? text.replace(/\{\{reprise:call-\d+\}\}/g, '{{reprise:call}}')
    : text
}

/** Whether a tool-call id is unlikely to stand in text for anything else. */
export function isDistinctiveId(id: string): boolean {
  return id.length >= 6 && /\d/.test(id)
}

/** The attempt values that a request held, by the path or id that it used for them. */
export type Held = Map<string, ValueName>

/** One text to look for. */
export interface Sought {
  /** `literal` is text that looks like a token, and `id` a tool-call id. */
  name: ValueName | 'credential' | 'literal' | 'id'
  text: string
  form: Form
  /** The plain path that `text` spells. */
  plain: string
  /** Which of the value's paths this spells: 0 as given, 1 real. */
  path: number
}

export interface Found {
  sought: Sought
  start: number
  end: number
}

export function soughtText(name: Sought['name'], text: string): Sought {
  return { name, text, form: 'plain', plain: text, path: 0 }
}

export function soughtValues(values: ResolvedValues): Sought[] {
  return VALUE_NAMES.flatMap((name) =>
    (values[name] ?? []).flatMap((value, path) =>
      name === 'runId'
        ? soughtText(name, value)
        : spellingsOf(value).map((each) => ({ ...each, name, path })),
    ),
  )
}

/** Finds values in text: the longest first, and equal ones in the order given. */
export class Finder {
  private readonly sought: Sought[]
  /** For each, a run of characters that no escaping or encoding changes. Most text holds none of them. */
  private readonly clues: string[]
  private readonly shortest: number
  private pattern: RegExp | undefined

  constructor(sought: Sought[]) {
    this.sought = sought.toSorted((a, b) => b.text.length - a.text.length)
    this.clues = [...new Set(sought.map(clueOf))]
    this.shortest = this.sought.at(-1)?.text.length ?? 0
  }

  mayOccurIn(text: string): boolean {
    if (text.length < this.shortest) return false
    const { clues } = this
    for (let i = 0; i < clues.length; i++) if (text.includes(clues[i] as string)) return true
    return false
  }

  findIn(text: string): Found[] {
    const found: Found[] = []
    if (!this.mayOccurIn(text)) return found
    const pattern = (this.pattern ??= new RegExp(this.sought.map(patternOf).join('|'), 'g'))
    pattern.lastIndex = 0
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const sought = this.sought[match.indexOf(match[0], 1) - 1] as Sought
      const boundary = boundaryOf(sought)
      if (!boundary || startsAtBoundary(text, match.index, boundary)) {
        found.push({ sought, start: match.index, end: pattern.lastIndex })
      } else {
        pattern.lastIndex = match.index + 1
      }
    }
    return found
  }
}

function clueOf({ name, text, form }: Sought): string {
  if (name === 'literal') return text
  const runs = (form === 'url' ? text.slice('file:'.length) : text).split(/[^\w-]+/)
  const longest = runs.reduce((best, run) => (run.length >= best.length ? run : best))
  // A search stops at each place that has its first character, and prose is mostly small letters.
  return longest.replace(/^[a-z]+(?=[^a-z].{7})/, '')
}

/** A credential is a leak wherever it stands. */
function boundaryOf({ name }: Sought): 'path' | 'word' | undefined {
  if (name === 'credential' || name === 'literal') return undefined
  return name === 'runId' || name === 'id' ? 'word' : 'path'
}

function patternOf(sought: Sought): string {
  if (sought.name === 'literal') return '(\\{\\{reprise:)'
  const boundary = boundaryOf(sought)
  return `(${escapedPattern(sought.text)})${boundary ? (boundary === 'path' ? PATH_END : WORD_END) : ''}`
}

/** Puts tokens in place of one attempt's values and one request's credentials. */
export class Tokenizer {
  readonly values: ResolvedValues
  readonly credentials: readonly string[]
  private readonly everything: Finder
  private readonly withoutValues: Finder

  constructor(values: ResolvedValues, credentials: readonly string[]) {
    this.values = values
    this.credentials = credentials.filter((credential) => credential.length >= SHORTEST_CREDENTIAL)
    const always = [
      ...this.credentials.map((credential) => soughtText('credential', credential)),
      soughtText('literal', TOKEN_START),
    ]
    this.everything = new Finder([...soughtValues(values), ...always])
    this.withoutValues = new Finder(always)
  }

  /** Takes and gives a JSON string literal, and notes the values that it held. Sealed text keeps its values. */
  literal(literal: Utf8, sealed: boolean, held: Held): Utf8 {
    const finder = sealed ? this.withoutValues : this.everything
    if (!finder.mayOccurIn(literal)) return literal
    const text = JSON.parse(decoded(literal)) as string
    const tokenized = replaceFound(text, finder.findIn(text), held)
    return tokenized === text ? literal : encoded(JSON.stringify(tokenized))
  }

  /** For an address, which is keyed with any attempt values in it. */
  withoutCredentials(text: string): string {
    const found = this.withoutValues.findIn(text)
    return found.length === 0 ? text : replaceFound(text, found, new Map())
  }

  holdsCredential(text: string): boolean {
    return this.withoutValues.findIn(text).some((found) => found.sought.name === 'credential')
  }

  /** Makes text fit for a log or an error. */
  text(text: string): string {
    return replaceFound(text, this.everything.findIn(text), new Map())
  }
}

function replaceFound(text: string, found: Found[], held: Held): string {
  let result = ''
  let done = 0
  for (const { sought, start, end } of found) {
    const { name, form } = sought
    if (name !== 'credential' && name !== 'literal' && name !== 'id') held.set(sought.plain, name)
    result += text.slice(done, start) + (form === 'url' ? 'file://' : '') + token(name)
    done = end
  }
  return done === 0 ? text : result + text.slice(done)
}
