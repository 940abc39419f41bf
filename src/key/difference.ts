// The places where two requests differ, found in the form that their keys are made from.
import { diffArrays } from 'diff'
import { isString, type Json, JsonObject, parseJson, stringifyJson } from './json.ts'
import type { RequestRecord } from './request.ts'
import { withoutCallNumbers } from './tokens.ts'

export interface Difference {
  /** Such as `messages[3].content`. An index is the second request's, unless only the first has the item. */
  path: string
  /** `address` is all outside the body. */
  area: 'address' | 'field' | 'message'
  /** The path's first step; for a message, with its index. */
  top: string
  /** Who wrote the message: `tool` for a tool's result in any protocol. */
  role?: string | undefined
  /** A string's text, or else JSON. Undefined where that request lacks the place. */
  before: string | undefined
  after: string | undefined
  /** The same items or members, in another order. */
  reordered?: boolean
}

type Place = Pick<Difference, 'path' | 'area' | 'top' | 'role'>
type Pair = [before: number | undefined, after: number | undefined]

/** Beyond this, lists are taken for unrelated, and compared item by item. */
const MOST_EDITS = 400
const PAIRING_REACH = 8

/** The address first, then fields by name, then messages in order. */
export function differencesOf(before: RequestRecord, after: RequestRecord): Difference[] {
  const found: Difference[] = []
  const [first, second] = [addressOf(before), addressOf(after)]
  for (const path of new Set([...first.keys(), ...second.keys()])) {
    if (first.get(path) !== second.get(path))
      found.push({ path, area: 'address', top: path, before: first.get(path), after: second.get(path) })
  }
  for (const name of new Set([...before.fields, ...after.fields].map((field) => field.name))) {
    const [a, b] = [before, after].map(({ fields }) => fields.filter((field) => field.name === name))
    for (let i = 0; a?.[i] ?? b?.[i]; i++)
      compareTexts({ path: name, area: 'field', top: name }, a?.[i]?.text, b?.[i]?.text, found)
  }
  compareMessages(before, after, found)
  return found
}

function addressOf({ method, destination, headers, sample }: RequestRecord): Map<string, string | undefined> {
  const named = Object.entries(headers).map(([name, value]) => [`headers.${name}`, value] as const)
  return new Map([['method', method], ['destination', destination], ['sample', sample], ...named])
}

function compareMessages(before: RequestRecord, after: RequestRecord, found: Difference[]): void {
  const name = after.conversation ?? before.conversation
  const known = found.length
  for (const simplify of [withoutCallNumbers, (text: string) => text]) {
    const [a, b] = [before, after].map(({ messages }) => messages.map(({ text }) => simplify(text))) as [
      string[],
      string[],
    ]
    for (const [i, j] of unequalPairs(a, b)) {
      const top = `${name}[${j ?? i}]`
      compareTexts({ path: top, area: 'message', top }, a[i ?? -1], b[j ?? -1], found)
    }
    if (found.length > known) return
  }
}

function compareTexts(place: Place, a: string | undefined, b: string | undefined, found: Difference[]): void {
  if (a !== b) compare(place, a === undefined ? a : parseJson(a), b === undefined ? b : parseJson(b), found)
}

function compare(outer: Place, a: Json | undefined, b: Json | undefined, found: Difference[]): void {
  if (a === b) return
  const place = outer.area === 'message' ? { ...outer, role: roleOf(b ?? a, outer.role) } : outer
  if (a instanceof JsonObject && b instanceof JsonObject) return compareObjects(place, a, b, found)
  if (Array.isArray(a) && Array.isArray(b)) return compareArrays(place, a, b, found)
  const areStrings = [a, b].every((each) => each === undefined || isString(each))
  const [before, after] = [a, b].map((each) => {
    if (each === undefined) return undefined
    return areStrings ? (JSON.parse(each as string) as string) : stringifyJson(each)
  })
  found.push({ ...place, before, after })
}

function compareObjects(place: Place, a: JsonObject, b: JsonObject, found: Difference[]): void {
  const known = found.length
  const [first, second] = [a, b].map(
    ({ names, values }) => new Map(names.map((name, i) => [name, values[i]])),
  )
  for (const name of new Set([...a.names, ...b.names])) {
    const path = /^[\w$-]+$/.test(name) ? `${place.path}.${name}` : `${place.path}["${name}"]`
    const role = name === 'functionResponse' ? 'tool' : place.role
    compare({ ...place, path, role }, first?.get(name), second?.get(name), found)
  }
  if (found.length > known) return
  const [before, after] = [a.names.join(', '), b.names.join(', ')]
  if (before !== after) found.push({ ...place, before, after, reordered: true })
  // Only a repeated name can hide a difference from the lookups above.
  else if (first?.size !== a.names.length && stringifyJson(a) !== stringifyJson(b))
    found.push({ ...place, before: stringifyJson(a), after: stringifyJson(b) })
}

function compareArrays(place: Place, a: Json[], b: Json[], found: Difference[]): void {
  const [first, second] = [a.map(stringifyJson), b.map(stringifyJson)]
  if (first.join() === second.join()) return
  if (first.toSorted().join() === second.toSorted().join()) {
    const [before, after] = [first, second].map((items) =>
      items.map((item) => nameIn(item) ?? item).join(', '),
    )
    found.push({ ...place, before, after, reordered: true })
    return
  }
  for (const [i, j] of unequalPairs(first, second))
    compare({ ...place, path: `${place.path}[${j ?? i}]` }, a[i ?? -1], b[j ?? -1], found)
}

function roleOf(value: Json | undefined, outer: string | undefined): string | undefined {
  if (!(value instanceof JsonObject)) return outer
  if (/^tool[-_]result$|_call_output$/.test(value.tag('type') ?? '')) return 'tool'
  return outer ?? value.tag('role')
}

function nameIn(item: string): string | undefined {
  return /"name":"([^"\\]+)"/.exec(item)?.[1]
}

/** Two items can be versions of each other if they have one role, or one name. */
function kindOf(item: string): string | undefined {
  return item.startsWith('{') ? (/"role":"(\w+)"/.exec(item)?.[1] ?? nameIn(item)) : undefined
}

/** Lines up two lists of JSON texts, and gives the positions of the items that changed, came or went. */
function unequalPairs(a: string[], b: string[]): Pair[] {
  const runs = diffArrays(a, b, { maxEditLength: MOST_EDITS }) ?? [
    { removed: true, added: false, count: a.length },
    { removed: false, added: true, count: b.length },
  ]
  const pairs: Pair[] = []
  let [i, j, endA, endB] = [0, 0, 0, 0]
  const pairUp = (): void => {
    for (; i < endA; i++) {
      const kind = kindOf(a[i] as string)
      const offset = b.slice(j, Math.min(endB, j + PAIRING_REACH)).findIndex((item) => kindOf(item) === kind)
      for (let skipped = 0; skipped < offset; skipped++) pairs.push([undefined, j++])
      pairs.push([i, offset < 0 ? undefined : j++])
    }
    while (j < endB) pairs.push([undefined, j++])
  }
  for (const { added, removed, count } of runs) {
    if (removed) endA += count
    else if (added) endB += count
    else {
      pairUp()
      i = endA += count
      j = endB += count
    }
  }
  pairUp()
  return pairs
}
