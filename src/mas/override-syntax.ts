import { UsageError } from '../errors.ts'
import { parseYaml } from './yaml.ts'

/** One move from a node of the document to its children. */
export type Move =
  | { kind: 'key'; key: string }
  | { kind: 'index'; index: number }
  | { kind: 'all' }
  | { kind: 'match'; field: string; value: unknown }

export interface Override {
  /** Names this override in an error. */
  label: string
  root: string
  moves: Move[]
  value: unknown
}

const ROOT = /^\.?([A-Za-z_][\w-]*)[:.]/
const SEGMENT = /^([A-Za-z_][\w-]*)(?:\[((?:"[^"]*"|'[^']*'|[^\]"'])*)\])?([.=]|$)/
const FORM = 'Write ROOT:PATH=VALUE, such as infra:spec.params.allow_write=true.'

function parseSelector(text: string, label: string): Move {
  if (text === '*') return { kind: 'all' }
  if (/^\d+$/.test(text)) return { kind: 'index', index: Number(text) }
  if (/^("[^"]*"|'[^']*')$/.test(text)) return { kind: 'key', key: text.slice(1, -1) }
  const [, field, value] = /^([A-Za-z_][\w-]*)\s*=(.*)$/s.exec(text) ?? []
  if (field && value) return { kind: 'match', field, value: parseYaml(value, label).tree }
  throw new UsageError(`${label}: [${text}] is not a selector. Use [2], [*], [key=value] or ["key"].`)
}

export function parseOverride(text: string): Override {
  const label = `--override ${JSON.stringify(text)}`
  const [head = '', root] = ROOT.exec(text.trimStart()) ?? []
  if (!root) throw new UsageError(`${label}: no root. ${FORM}`)
  const moves: Move[] = []
  for (let rest = text.trimStart().slice(head.length); ; ) {
    const [segment = '', key, selector, end] = SEGMENT.exec(rest) ?? []
    if (!key) throw new UsageError(`${label}: cannot read the path at ${JSON.stringify(rest)}. ${FORM}`)
    if (!end) throw new UsageError(`${label}: no value. ${FORM}`)
    moves.push({ kind: 'key', key })
    if (selector !== undefined) moves.push(parseSelector(selector.trim(), label))
    rest = rest.slice(segment.length)
    if (end === '=') {
      const value = rest === '' ? '' : parseYaml(rest, label).tree
      return { label, root: root === 'config' ? 'workspace' : root, moves, value }
    }
  }
}

/** Parses every override, refusing those whose root is a document that this command does not load. */
export function parseOverrides(texts: readonly string[], loadedRoots: readonly string[]): Override[] {
  const overrides = texts.map(parseOverride)
  const stray = overrides.find(({ root }) => !loadedRoots.includes(root))
  if (!stray) return overrides
  throw new UsageError(
    `${stray.label}: this command loads no "${stray.root}" document. Start with ${loadedRoots.join(': or ')}:.`,
  )
}
