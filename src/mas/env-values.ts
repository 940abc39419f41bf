import { UsageError } from '../errors.ts'
import { coreOf, fieldOf, isMapping, type Schema } from './shape.ts'
import { type FieldPath, fieldName, type Source } from './yaml.ts'

export type Env = Record<string, string | undefined>

export const meansOn = (word: string): boolean => /^(1|true|yes|on)$/i.test(word.trim())
const meansOff = (word: string): boolean => /^(0|false|no|off)$/i.test(word.trim())

/** Text that does not fit the field's type stays text, for validation to refuse. */
function typed(text: string, schema: Schema | undefined): unknown {
  const type = schema && coreOf(schema, text).type
  if (type === 'boolean' && (meansOn(text) || meansOff(text))) return meansOn(text)
  if (type === 'number' && text.trim() !== '' && Number.isFinite(Number(text))) return Number(text)
  return text
}

/** Replaces each `env:NAME|fallback` with its value, in the type that its field has. */
export function withEnvValues(source: Source, schema: Schema, env: Env): Source {
  const variables = new Map<string, string>()

  function expand(value: unknown, own: Schema | undefined, path: FieldPath): unknown {
    const child = (item: unknown, key: string | number): unknown =>
      expand(item, fieldOf(own, value, key), [...path, key])
    if (Array.isArray(value)) return value.map(child)
    if (isMapping(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, child(item, key)]))
    }
    if (typeof value !== 'string' || !value.startsWith('env:')) return value
    const [first = '', ...fallback] = value.slice('env:'.length).split('|')
    const name = first.trim()
    // Expanding this would put the key itself where a name is expected, and names get printed.
    if (path.at(-1) === 'api_key_env' && /(API_KEY|TOKEN|SECRET)$/.test(name)) {
      throw new UsageError(`${source.locate(path)}: this field takes a variable's name. Write ${name}.`)
    }
    variables.set(fieldName(path), env[name] ? `from $${name}` : `$${name} is not set`)
    return typed(env[name] || fallback.join('|').trim(), own)
  }

  return {
    tree: expand(source.tree, schema, []),
    locate(path) {
      const variable = variables.get(fieldName(path))
      return source.locate(path) + (variable ? ` (${variable})` : '')
    },
  }
}
