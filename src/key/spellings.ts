// The ways in which programs write one path, and patterns that find them in text.
import { isWindowsPath } from './values.ts'

export type Form = 'plain' | 'url' | 'slashes'

export interface Spelling {
  text: string
  form: Form
  plain: string
}

export function spellingsOf(path: string): Spelling[] {
  const forms: Form[] = isWindowsPath(path) ? ['plain', 'slashes', 'url'] : ['plain', 'url']
  return [path, ...macAlias(path)].flatMap((alias) =>
    forms.map((form) => ({ text: spell(alias, form), form, plain: alias })),
  )
}

export function spell(path: string, form: Form): string {
  if (form === 'plain') return path
  const slashes = isWindowsPath(path) ? path.replaceAll('\\', '/') : path
  if (form === 'slashes') return slashes
  // Not pathToFileURL: what it escapes depends on the platform and on Node's version.
  return `file://${slashes.startsWith('/') ? '' : '/'}${encodeURI(slashes).replace(/[?#]/g, encodeURIComponent)}`
}

function macAlias(path: string): string[] {
  if (/^\/private\/[^/]+\//.test(path)) return [path.slice('/private'.length)]
  return /^\/(?:var|tmp)\//.test(path) ? [`/private${path}`] : []
}

/** Matches the text as it stands, or as JSON escapes it, once or twice over. */
export function escapedPattern(text: string): string {
  return text.replace(/[^\w-]/g, (character) => {
    const hex = character.charCodeAt(0).toString(16).padStart(4, '0')
    const unicode = `\\\\{1,2}u${hex.replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`)}`
    if (character === '\\') return `(?:\\\\{4}|\\\\{1,2}|${unicode})`
    return `(?:${character === '/' || character === '"' ? '\\\\{0,3}' : ''}\\u${hex}|${unicode})`
  })
}

// Letters are explicit ranges, not \p{L}, so that keys do not move with Node's Unicode tables.
const NAME_CHARACTER = '[\\w\\u00c0-\\u1fff\\u3040-\\ud7ff]'
const ESCAPED_LETTER = '\\\\{1,2}u(?:00[c-fC-F]|0[1-9a-fA-F]|30[4-9a-fA-F]|3[1-9a-fA-F]|[14-9a-cA-C])'

/** `/a/b` ends in "/a/b/c" and in "see /a/b.", but not in "/a/b2", "/a/b-2" or "/a/b.bak". */
export const PATH_END = `(?!-|[.+@~]?(?:${NAME_CHARACTER}|${ESCAPED_LETTER}))`
export const WORD_END = '(?!\\w)'

// Scripts that are written without spaces do not continue a path; nor do an escaped line end, a colour code,
// an option such as -I, or a shell default such as ${DIR:-.
const CONTINUES_PATH = /(?:[\w.~\-\u00c0-\u052f]|:\\*\/|\\u(?:00[c-f]|0[1-4][0-9a-f])[0-9a-f])$/i
const CONTINUES_WORD = /\w$/
const SEPARATOR =
  /(?:\\[nrtbf]|\\u(?!00[c-f]|0[1-4])[0-9a-f]{4}|(?:\x1b|\\u001b)\[[\d;]*m|(?:^|[\s"'=,]|\\[nt])-[a-z]|:-)$/i

export function startsAtBoundary(text: string, index: number, of: 'path' | 'word'): boolean {
  const before = text.slice(Math.max(0, index - 24), index)
  return !(of === 'path' ? CONTINUES_PATH : CONTINUES_WORD).test(before) || SEPARATOR.test(before)
}
