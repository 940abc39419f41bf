import { isDeepStrictEqual } from 'node:util'
import { UsageError } from '../errors.ts'
import type { Move, Override } from './override-syntax.ts'
import { stepId } from './schemas.ts'
import { asText, coreOf, fieldOf, isMapping, type Mapping, type Schema, suggest } from './shape.ts'
import { type FieldPath, fieldName, type Source } from './yaml.ts'

/** Fields that later versions of MAS renamed. An override may use either name on either kind of file. */
const RENAMED = [
  ['interceptors', 'pipeline'],
  ['middleware', 'layer'],
  ['applies_to', 'for'],
  ['applies_to', 'wraps'],
  ['infra_interceptors', 'middleware'],
]

function heldAs(node: Mapping, key: string): string | undefined {
  const names = [key, ...RENAMED.filter((pair) => pair.includes(key)).flat()]
  return names.find((name) => Object.hasOwn(node, name))
}

function matches(item: unknown, field: string, wanted: unknown): boolean {
  const held = isMapping(item) ? item[heldAs(item, field) ?? field] : undefined
  const namesStep = field === 'middleware' || field === 'layer'
  if (namesStep && typeof held === 'string') return stepId(held) === stepId(asText(wanted))
  return isDeepStrictEqual(held, wanted)
}

type Fail = (problem: string) => never

function listOperation(current: unknown, operation: unknown, fail: Fail): unknown[] {
  if (!isMapping(operation)) return fail('$op takes a mapping with add, remove, replace or clear.')
  for (const [name, operand] of Object.entries(operation)) {
    if (!['add', 'remove', 'replace', 'clear'].includes(name)) {
      fail(`unknown $op ${JSON.stringify(name)}. Use add, remove, replace or clear.`)
    }
    if (name === 'clear' ? typeof operand !== 'boolean' : !Array.isArray(operand)) {
      fail(`$op ${name} takes ${name === 'clear' ? 'true' : 'a list'}.`)
    }
  }
  const { clear, replace, remove = [], add = [] } = operation as Partial<Record<string, unknown[]>>
  const kept = (replace ?? (clear ? [] : [current ?? []].flat())).filter(
    (item) => !remove.some((unwanted) => isDeepStrictEqual(item, unwanted)),
  )
  return [...kept, ...add.filter((item) => !kept.some((held) => isDeepStrictEqual(held, item)))]
}

/** Returns the changed copy of `tree`, and adds each place that was set to `touched`. */
function apply(
  tree: unknown,
  schema: Schema,
  override: Override,
  touched: (path: FieldPath) => void,
): unknown {
  function change(node: unknown, own: Schema | undefined, moves: Move[], path: FieldPath): unknown {
    const failAt =
      (place: FieldPath): Fail =>
      (problem) => {
        throw new UsageError(`${override.label}: ${fieldName(place)}: ${problem}`)
      }
    const fail = failAt(path)
    const [move, ...rest] = moves
    if (!move) {
      touched(path)
      const { value } = override
      if (!isMapping(value) || !Object.hasOwn(value, '$op')) return value
      const takesList = Array.isArray(node) || (own && coreOf(own, []).type === 'array')
      return takesList ? listOperation(node, value.$op, fail) : fail('$op works only on a list.')
    }

    if (move.kind === 'key') {
      const fields = node ?? {}
      if (!isMapping(fields)) return fail(`not a mapping, so it has no ${move.key}.`)
      const held = heldAs(fields, move.key)
      const key = rest.length > 0 ? (held ?? move.key) : move.key
      const field = fieldOf(own, fields, key)
      if (!held && !field) {
        const known = Object.keys((own && coreOf(own, fields).entries) ?? fields)
        failAt([...path, key])(`unknown field. ${suggest(key, known)}`)
      }
      const changed = change(held && fields[held], field, rest, [...path, key])
      const others = Object.entries(fields).filter(([name]) => name !== held || name === key)
      return Object.fromEntries([...others, [key, changed]])
    }

    const items = node ?? []
    if (!Array.isArray(items)) return fail('not a list, so only a ["key"] selector applies.')
    const chosen = items.map(
      (item, index) =>
        move.kind === 'all' ||
        (move.kind === 'index' ? index === move.index : matches(item, move.field, move.value)),
    )
    if (chosen.includes(true)) {
      return items.map((item, index) =>
        chosen[index] ? change(item, fieldOf(own, items, index), rest, [...path, index]) : item,
      )
    }
    if (move.kind === 'all') return fail('the list is empty.')
    if (move.kind === 'index') return fail(`no item ${move.index}: the list has ${items.length}.`)
    if (rest.length > 0 || !isMapping(override.value)) {
      return fail(`no item has ${move.field}=${asText(move.value)}. Assign a whole mapping to add one.`)
    }
    touched([...path, items.length])
    const identity = heldAs(override.value, move.field) ? {} : { [move.field]: move.value }
    return [...items, { ...identity, ...override.value }]
  }
  return change(tree, schema, override.moves, [])
}

/** Applies overrides in order. A problem in a field that one of them set is then laid at its door. */
export function withOverrides(source: Source, schema: Schema, overrides: readonly Override[]): Source {
  const authors: { path: FieldPath; label: string }[] = []
  let { tree } = source
  for (const override of overrides) {
    tree = apply(tree, schema, override, (path) => authors.push({ path, label: override.label }))
  }
  return {
    tree,
    locate(path) {
      const author = authors.findLast((set) => set.path.every((key, depth) => key === path[depth]))
      return author ? `${author.label}: ${fieldName(path)}` : source.locate(path)
    },
  }
}
