import { readFileSync } from 'node:fs'
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type ScalarTag,
  stringify,
  type Tags,
} from 'yaml'
import { UsageError } from '../errors.ts'
import { fileText } from '../recordings/entry.ts'

export type FieldPath = readonly (string | number)[]

/** A parsed document that can say where each of its fields was written. */
export interface Source {
  tree: unknown
  /** Such as `infra/cache.yaml:9: spec.params.rate`. */
  locate(path: FieldPath): string
}

/** MAS reads YAML with PyYAML, which takes fewer bare words for booleans and floats than YAML 1.1 allows. */
function asPyYaml(tag: ScalarTag): ScalarTag {
  if (tag.tag.endsWith(':bool')) return { ...tag, test: new RegExp(`(?=..)${tag.test?.source}`) }
  if (!tag.tag.endsWith(':float')) return tag
  if (tag.format === 'EXP') return { ...tag, test: /^(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)[eE][-+]\d+$/ }
  return { ...tag, test: new RegExp(`(?![-+]?\\._*$)${tag.test?.source}`) }
}

const readingTags = (tags: Tags): Tags =>
  tags
    .filter((tag) => typeof tag === 'string' || !tag.tag.endsWith(':timestamp'))
    .map((tag) => (typeof tag === 'string' || tag.collection ? tag : asPyYaml(tag)))

/** JavaScript prints 0.0000001 as `1e-7`, which PyYAML would read as text. */
const tinyNumber: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  identify: (value) => typeof value === 'number' && /^-?\de/.test(String(value)),
  test: /^-?\d\.0e[-+]\d+$/,
  resolve: Number,
  stringify: ({ value }) => String(value).replace('e', '.0e'),
}

export function printYaml(tree: unknown): string {
  return stringify(tree, {
    version: '1.1',
    customTags: (tags) => [tinyNumber, ...tags],
    aliasDuplicateObjects: false,
    lineWidth: 0,
  })
}

export function fieldName(path: FieldPath): string {
  return path
    .map((key) => (typeof key === 'string' && /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`))
    .join('')
    .replace(/^\./, '')
}

/** The offset of the field, or of its nearest ancestor that was written out. */
function offsetOf(document: Document, path: FieldPath): number {
  let node: unknown = document.contents
  let offset = document.contents?.range?.[0] ?? 0
  for (const key of path) {
    if (isAlias(node)) node = node.resolve(document)
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key)
      : undefined
    node = isSeq(node) ? node.items[Number(key)] : pair?.value
    const start = pair?.key ?? node
    if (!isNode(start)) break
    offset = start.range?.[0] ?? offset
  }
  return offset
}

export function parseYaml(text: string, name: string): Source {
  const lineCounter = new LineCounter()
  const options = {
    version: '1.1',
    customTags: readingTags,
    lineCounter,
    prettyErrors: false,
    logLevel: 'error',
  } as const
  const document = parseDocument(text.replace(/\r\n?/g, '\n'), options)
  const place = (offset: number): string => `${name}:${lineCounter.linePos(offset).line}`
  const [fault] = [...document.errors, ...document.warnings]
  if (fault) {
    const line = text.split(/\r\n?|\n/)[lineCounter.linePos(fault.pos[0]).line - 1]
    const invisible = line?.includes('\xa0') ? 'this line has a no-break space. Retype its spaces' : undefined
    const problem =
      fault.code === 'MULTIPLE_DOCS' ? 'a file may hold only one document' : (invisible ?? fault.message)
    throw new UsageError(`${place(fault.pos[0])}: not valid YAML: ${problem}.`)
  }
  try {
    // The round trip gives each alias its own copy, so an override changes one place only.
    const tree: unknown = JSON.parse(JSON.stringify(document.toJS()))
    return {
      tree,
      locate: (path) => [place(offsetOf(document, path)), fieldName(path)].filter(Boolean).join(': '),
    }
  } catch (error) {
    throw new UsageError(`${name}: not valid YAML: ${(error as Error).message.split('\n')[0]}.`)
  }
}

export function readYaml(file: string): Source {
  let text: string
  try {
    text = fileText(readFileSync(file))
  } catch (error) {
    const problem =
      error instanceof TypeError ? 'it is not UTF-8. Save it as UTF-8' : (error as Error).message
    throw new UsageError(`Cannot read ${file}: ${problem}.`)
  }
  return parseYaml(text, file)
}
