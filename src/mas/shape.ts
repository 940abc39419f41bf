import { diffChars } from 'diff'
import * as v from 'valibot'
import { UsageError } from '../errors.ts'
import type { Source } from './yaml.ts'

export type Mapping = Record<string, unknown>
export type Schema = v.GenericSchema

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

const nearest = (word: string, known: readonly string[]): string | undefined =>
  known.find((candidate) => diffChars(word, candidate, { ignoreCase: true, maxEditLength: 2 }))

/** What to say after "unknown …": the likely spelling, else every choice. */
export function suggest(word: string, known: readonly string[]): string {
  const meant = nearest(word, known)
  return meant ? `Did you mean ${meant}?` : `Use one of: ${known.join(', ')}.`
}

const shown = (value: unknown): string =>
  Array.isArray(value) ? 'a list' : isMapping(value) ? 'a mapping' : (JSON.stringify(value) ?? 'nothing')

export const expected =
  (what: string) =>
  (issue: v.BaseIssue<unknown>): string =>
    `expected ${what}, found ${issue.input === null ? 'no value' : shown(issue.input)}.`

export const oneOf = <const Words extends readonly string[]>(
  what: string,
  words: Words,
): v.GenericSchema<Words[number]> =>
  v.picklist(words, ({ input }) => `unknown ${what} ${shown(input)}. ${suggest(asText(input), words)}`)

type MappingSchema<Entries extends v.ObjectEntries> = v.GenericSchema<
  unknown,
  v.InferOutput<v.ObjectSchema<Entries, undefined>>
>

function mapping<Entries extends v.ObjectEntries>(
  entries: Entries,
  objection: (unknownKey: string) => string | undefined,
): MappingSchema<Entries> {
  const notMapping = expected('a mapping')
  const fields = v.pipe(
    v.looseObject(entries, (issue) => (issue.path ? 'this field is required.' : notMapping(issue))),
    v.rawCheck(({ dataset, addIssue }) => {
      const input = dataset.value
      if (!isMapping(input)) return
      for (const [key, value] of Object.entries(input)) {
        const message = Object.hasOwn(entries, key) ? undefined : objection(key)
        if (message) addIssue({ message, path: [{ type: 'object', origin: 'key', input, key, value }] })
      }
    }),
  )
  return v.lazy((input) => (Array.isArray(input) ? v.never(notMapping) : fields)) as MappingSchema<Entries>
}

/** A mapping with these fields and no others. */
export const closed = <Entries extends v.ObjectEntries>(entries: Entries): MappingSchema<Entries> =>
  mapping(entries, (key) => `unknown field. ${suggest(key, Object.keys(entries))}`)

/** A mapping that may also hold fields for the rest of MAS, unless one looks like a slip for one of ours. */
export const open = <Entries extends v.ObjectEntries>(
  entries: Entries,
  misplaced: Record<string, string> = {},
): MappingSchema<Entries> =>
  mapping(entries, (key) => {
    if (Object.hasOwn(misplaced, key)) return `this field belongs under ${misplaced[key]}. Indent it there.`
    const meant = nearest(key, Object.keys(entries))
    return meant && `unknown field. Did you mean ${meant}?`
  })

interface Parts {
  type: string
  wrapped?: Schema
  getter?(input: unknown): Schema
  entries?: Record<string, Schema>
  item?: Schema
  value?: Schema
}

/** The schema that applies to `value`, less its optional and lazy wrappers. */
export function coreOf(schema: Schema, value: unknown): Parts {
  const parts: Parts = schema
  const inner = parts.wrapped ?? parts.getter?.(value)
  return inner ? coreOf(inner, value) : parts
}

/** The schema of `value[key]`, if one is declared. */
export function fieldOf(
  schema: Schema | undefined,
  value: unknown,
  key: string | number,
): Schema | undefined {
  if (!schema) return undefined
  const core = coreOf(schema, value)
  if (core.type === 'unknown') return schema
  return core.entries && Object.hasOwn(core.entries, key) ? core.entries[key] : (core.item ?? core.value)
}

export function checked<Output>(schema: v.GenericSchema<unknown, Output>, source: Source): Output {
  const result = v.safeParse(schema, source.tree)
  if (result.success) return result.output
  const lines = result.issues.map(
    ({ path = [], message }) => `${source.locate(path.map(({ key }) => key as string | number))}: ${message}`,
  )
  throw new UsageError(lines.join('\n'))
}

/** `String` throws on a mapping that has a field called toString. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : `${JSON.stringify(value)}`
}
