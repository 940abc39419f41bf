import { parse, resolve } from 'node:path'
import { asManifest, type MasInput, mergeManifests } from './document.ts'
import { withEnvValues } from './env-values.ts'
import { withOverrides } from './override.ts'
import { parseOverrides } from './override-syntax.ts'
import { manifestSchema } from './schemas.ts'
import { checked } from './shape.ts'
import { anchorAndEnv } from './workspace.ts'
import { readYaml } from './yaml.ts'

export interface Compiled {
  tree: unknown
  /** The files that it was made from. */
  sources: string[]
}

/** One manifest with its overrides applied. Its `env:` values and paths stay as they were written. */
export function compileFile(file: string, input: MasInput, { validate }: { validate: boolean }): Compiled {
  const overrides = parseOverrides(input.override ?? [], ['infra'])
  const path = resolve(input.cwd, file)
  const schema = manifestSchema(parse(file).name)
  const source = withOverrides(readYaml(path), schema, overrides)
  if (validate) checked(schema, withEnvValues(source, schema, anchorAndEnv(input).env))
  return { tree: source.tree, sources: [path] }
}

/** The document that a run with the same options would use. */
export function compileMerged(input: MasInput): Compiled {
  const { spec, leaf, workspace } = mergeManifests(input)
  return { tree: asManifest(spec, leaf), sources: workspace.filesRead }
}
