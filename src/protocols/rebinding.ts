// On a hit, the recorded attempt's paths and tool-call ids become this attempt's.
import { alike, anObject, aText, listOf, mapOf, optional } from '../fits.ts'
import { sha256 } from '../key/digest.ts'
import type { KeyedRequest } from '../key/request.ts'
import { spell } from '../key/spellings.ts'
import { Finder, isDistinctiveId, soughtText, soughtValues } from '../key/tokens.ts'
import type { ResolvedValues, ValueName } from '../key/values.ts'
import { type AnswerPart, textOfPart } from './assemble.ts'
import { applyEdits, type Edit } from './edits.ts'
import { type Framing, parseEvent, splitEvents } from './events.ts'
import { findPlaces, type Place } from './places.ts'
import type { ParsedAnswer, Protocol } from './protocol.ts'

/** What an entry keeps so that its answer can be rebound. */
export interface Bindings {
  /** The values that the request held. */
  values?: ResolvedValues
  /** Where the answer names them: saves a hit the search. */
  places?: Place[]
  /** The answer's tool-call ids, each with its number in the request's history, or null if it is new. */
  ids?: Record<string, number | null>
  /** The history's ids in order, if a counter minted them: an export to MAS needs them for its key. */
  history?: string[]
}

export function bindingsOf(
  protocol: Protocol,
  answer: ParsedAnswer,
  parts: readonly AnswerPart[],
  request: KeyedRequest,
  attempt: ResolvedValues,
): Bindings | undefined {
  const bindings: Bindings = {}
  const ids = idsOf(answer, parts, request)
  if (ids.size > 0) bindings.ids = Object.fromEntries(ids)
  const history = [...request.ids.keys()]
  if (history.length > 0 && history.every((id) => /^call_\d{1,6}$/.test(id))) bindings.history = history
  // A conversation that the provider keeps holds its values there.
  const held = protocol.continues?.(request)
    ? (Object.keys(attempt) as ValueName[])
    : [...new Set(request.held.values())]
  if (held.length > 0) {
    bindings.values = Object.fromEntries(held.sort().map((name) => [name, attempt[name]]))
    const finder = new Finder(soughtValues(bindings.values))
    const mayHold =
      answer.events.some((event) => finder.mayOccurIn(event.text)) ||
      parts.some((part) => finder.mayOccurIn(textOfPart(part)))
    bindings.places = mayHold ? findPlaces(protocol, answer, finder) : []
  }
  return bindings.ids || bindings.values || bindings.history ? bindings : undefined
}

function idsOf(
  answer: ParsedAnswer,
  parts: readonly AnswerPart[],
  request: KeyedRequest,
): Map<string, number | null> {
  const ids = new Map<string, number | null>()
  for (const part of parts)
    if (part.type === 'tool-call' && part.id) ids.set(part.id, request.ids.get(part.id) ?? null)
  if (request.ids.size === 0) return ids
  const labels = answer.events
    .filter(({ text }) => text.includes('_id"'))
    .flatMap(({ text }) => text.match(/(?<=_id" ?: ?")[^"]+/g) ?? [])
  const words = parts.flatMap((part) => textOfPart(part).match(/[\w-]{6,}/g) ?? []).filter(isDistinctiveId)
  for (const word of [...labels, ...words]) {
    const number = request.ids.get(word)
    if (number !== undefined) ids.set(word, number)
  }
  return ids
}

export interface Recorded {
  content: string | Buffer
  framing: Framing
  bindings: Bindings
  /** Whether the content is as recorded, so that the stored places still hold. */
  isUnedited(): boolean
}

export function rebind(
  protocol: Protocol,
  recorded: Recorded,
  request: KeyedRequest,
  attempt: ResolvedValues,
): string | Buffer {
  const { content, framing, bindings } = recorded
  const { values = {} } = bindings
  const moved = (Object.keys(values) as ValueName[]).filter(
    (name) => attempt[name] && String(attempt[name]) !== String(values[name]),
  )
  const ids = renamedIds(bindings, request)
  if (!ids && (moved.length === 0 || (bindings.places?.length === 0 && recorded.isUnedited()))) return content

  const text = content.toString()
  let places = ids ? undefined : bindings.places
  if (!places || !recorded.isUnedited()) {
    const events = splitEvents(text, framing).map((event) => parseEvent(event, framing))
    const sought = [...soughtValues(values), ...[...(ids?.keys() ?? [])].map((id) => soughtText('id', id))]
    places = findPlaces(protocol, { framing, contentType: '', events }, new Finder(sought))
  }
  const edits: Edit[] = []
  for (const place of places) {
    const name = moved.find((each) => each === place.name)
    const value = place.id === undefined ? name && pathFor(name, place, request, attempt) : ids?.get(place.id)
    if (value === undefined) continue
    for (let i = 0; i < place.spans.length; i += 2) {
      const [start, end] = [place.spans[i] as number, place.spans[i + 1] as number]
      edits.push({ start, end, text: i === 0 ? written(value, place) : '' })
    }
  }
  return applyEdits(text, edits)
}

/** Of a link and its target, one that this request used: the program may compare the two as text. */
function pathFor(
  name: ValueName,
  place: Place,
  { held }: KeyedRequest,
  attempt: ResolvedValues,
): string | undefined {
  const same = attempt[name]?.[place.path] ?? attempt[name]?.[0]
  if (same === undefined || held.has(same)) return same
  for (const [path, heldName] of held) if (heldName === name) return path
  return same
}

const aPlace = anObject({
  ...alike(aText, 'name', 'form'),
  ...alike(optional(aText), 'id', 'slash'),
  ...alike(Number.isInteger, 'path', 'depth'),
  spans: listOf(Number.isInteger),
})
const wellFormed = anObject({
  values: optional(mapOf(listOf((path) => aText(path) && path !== ''))),
  places: optional(listOf(aPlace)),
  ids: optional(mapOf((number) => number === null || Number.isInteger(number))),
  history: optional(listOf(aText)),
})

/** Whether these could have come from `bindingsOf`. */
export function areBindings(bindings: Bindings): boolean {
  if (!wellFormed(bindings)) return false
  const { values = {}, places = [] } = bindings
  return places.every(
    ({ name, depth, spans }) => Object.hasOwn(values, name) && depth <= 4 && spans.length % 2 === 0,
  )
}

/** An id from the history follows its number; a new one changes only if this history already uses it. */
function renamedIds({ ids }: Bindings, request: KeyedRequest): Map<string, string> | undefined {
  let renamed: Map<string, string> | undefined
  let history: string[] | undefined
  for (const id in ids) {
    const number = ids[id] ?? undefined
    if (request.ids.get(id) === number) continue
    const replacement =
      number === undefined ? freshId(id, request) : (history ??= [...request.ids.keys()])[number]
    if (replacement !== undefined) (renamed ??= new Map()).set(id, replacement)
  }
  return renamed
}

/** Of the same shape, since providers check it, and the same on every replay. */
function freshId(id: string, request: KeyedRequest): string {
  const prefix = id.slice(0, id.lastIndexOf('_') + 1)
  return prefix + sha256(request.key + id).slice(0, Math.max(9, id.length - prefix.length))
}

function written(value: string, { form, depth, slash }: Place): string {
  let text = spell(value, form)
  for (let layer = 1; layer < depth; layer++) text = escaped(text)
  return escaped(slash ? text.replaceAll('/', `${slash}/`) : text)
}

function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1)
}
