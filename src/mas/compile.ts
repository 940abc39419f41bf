import { parse, resolve } from 'node:path'
import { asManifest, type MasInput, mergeManifests } from './document.ts'
import { withEnvValues } from './env-values.ts'
import { withOverrides } from './override.ts'
import { parseOverrides } from './override-syntax.ts'
import { manifestSchema } from './schemas.ts'
import { checked } from './shape.ts'
import { anchorAndEnv } from './workspace.ts'
import { printYaml, readYaml } from './yaml.ts'

/** One manifest with its overrides applied. Its `env:` values and paths stay as they were written. */
export function compileFile(file: string, input: MasInput, { validate }: { validate: boolean }): string {
  const overrides = parseOverrides(input.overrides ?? [], ['infra'])
  const schema = manifestSchema(parse(file).name)
  const source = withOverrides(readYaml(resolve(input.cwd, file)), schema, overrides)
  if (validate) checked(schema, withEnvValues(source, schema, anchorAndEnv(input).env))
  return printYaml(source.tree)
}

/** The document that a run with the same options would use. */
export function compileMerged(input: MasInput): string {
  const { spec, leaf } = mergeManifests(input)
  return printYaml(asManifest(spec, leaf))
}
