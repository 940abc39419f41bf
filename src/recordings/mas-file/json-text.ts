// Works on JSON that is known to be valid, as text: parsing would turn `1.0` into `1`, round long
// numbers and reorder integer-like names, and MAS's keys and entries depend on all three.

/** The offset just past the string that opens at `start`. */
function stringEnd(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); ; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0
    while (text.charCodeAt(quote - backslashes - 1) === 0x5c) backslashes++
    if (backslashes % 2 === 0) return quote + 1
  }
}

/** The text of each item of an array, or of each `"name": value` of an object. */
export function itemsOf(text: string): string[] {
  const items: string[] = []
  const mark = /["[\]{},]/g
  let depth = 0
  let start = 0
  while (mark.test(text)) {
    const at = mark.lastIndex - 1
    const character = text[at]
    if (character === '"') mark.lastIndex = stringEnd(text, at)
    else if (character === '{' || character === '[') start = depth++ === 0 ? at + 1 : start
    else if (character === ',' ? depth === 1 : --depth === 0) {
      items.push(text.slice(start, at).trim())
      start = at + 1
    }
  }
  return items[0] === '' ? [] : items
}

/** The text of each member's value. Empty for anything but an object. */
export function membersOf(text = ''): Map<string, string> {
  const members = new Map<string, string>()
  for (const item of /^\s*\{/.test(text) ? itemsOf(text) : []) {
    const end = stringEnd(item, 0)
    members.set(JSON.parse(item.slice(0, end)) as string, item.slice(item.indexOf(':', end) + 1).trim())
  }
  return members
}

type Members = Iterable<readonly [name: string, text: string | Iterable<string>]>

/** Joins members whose values are JSON text, as they stand at this depth of a file indented by two. */
export const objectText = (members: Members, depth: number): string =>
  [...objectPieces(members, depth)].join('')

export function* objectPieces(members: Members, depth: number): Generator<string> {
  const indent = `\n${'  '.repeat(depth)}`
  let before = '{'
  for (const [name, text] of members) {
    yield `${before}${indent}  ${ascii(JSON.stringify(name))}: `
    yield* typeof text === 'string' ? [text] : text
    before = ','
  }
  yield before === '{' ? '{}' : `${indent}}`
}

export function ascii(text: string): string {
  return text.replace(/[\x7f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

export function pythonFloat(value: number): string {
  if (!Number.isFinite(value)) return String(value)
  const [digits, exponent] = value.toExponential().split('e') as [string, string]
  if (Number(exponent) < -4 || Number(exponent) > 15) return `${digits}e${exponent.replace(/\b\d$/, '0$&')}`
  return Object.is(value, -0) ? '-0.0' : Number.isInteger(value) ? `${value}.0` : `${value}`
}

function* tokensOf(text: string): Generator<string> {
  const next = /["[\]{},:]|[^\s"[\]{},:]+/g
  for (let match = next.exec(text); match; match = next.exec(text)) {
    const [token] = match
    if (token === '"') {
      next.lastIndex = stringEnd(text, match.index)
      const written = text.slice(match.index, next.lastIndex)
      yield written.includes('\\') ? JSON.stringify(JSON.parse(written)) : written
    } else {
      yield /^-?\d+[.eE]/.test(token) ? pythonFloat(Number(token)) : token
    }
  }
}

/** As Python's `json.dumps(value, ensure_ascii=False)` prints it. */
export function pythonJson(text: string): string {
  let result = ''
  for (const token of tokensOf(text)) result += token === ',' || token === ':' ? `${token} ` : token
  return result
}

/** As Python's `json.dumps(value, indent=2)` prints it, for a value that stands at this depth. */
export function indentedJson(text: string, startDepth: number): string {
  let result = ''
  let depth = startDepth
  let previous = ''
  for (const token of tokensOf(text)) {
    const opened = previous === '{' || previous === '['
    const closes = token === '}' || token === ']'
    depth += Number(opened) - Number(closes)
    if (previous === ',' || opened !== closes) result += `\n${'  '.repeat(depth)}`
    result += token === ':' ? ': ' : token
    previous = token
  }
  return ascii(result)
}
