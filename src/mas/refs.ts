// Which refs a run uses, in what order, and the manifest that each one names.
import { realpathSync } from 'node:fs'
import { dirname, join, parse, resolve } from 'node:path'
import { UsageError } from '../errors.ts'
import { withEnvValues } from './env-values.ts'
import { type Config, type Manifest, manifestSchema } from './schemas.ts'
import { checked, suggest } from './shape.ts'
import { standardManifests } from './standard.ts'
import { type ConfigFile, isFile, pathFrom, type Workspace } from './workspace.ts'
import { fieldName, readYaml, type Source } from './yaml.ts'

export type Family = 'infra' | 'runtime'

export interface Ref {
  text: string
  /** Who asked for it: an option, a variable, or a file's line and field. */
  origin: string
  /** `default` stands in where the user named nothing; `steps` contributes no upstream. */
  role?: 'default' | 'steps'
}

export const isUrl = (ref: string): boolean => /^https?:\/\//i.test(ref)

function refsIn({ values, source }: ConfigFile, field: keyof Config, role?: Ref['role']): Ref[] {
  const value = values[field] as string | string[] | null | undefined
  return [value ?? []]
    .flat()
    .map((text, i) => ({ text, origin: source.locate(Array.isArray(value) ? [field, i] : [field]), role }))
}

/** In merge order. */
export function refsOf(family: Family, workspace: Workspace, given: readonly string[]): Ref[] {
  const { config, user, env } = workspace
  const variable = `MAS_${family.toUpperCase()}_REFS`
  const listed = env[variable]?.match(/[^,\s]+/g)
  const first = listed?.map((text): Ref => ({ text, origin: variable })) ?? refsIn(config, `${family}_refs`)
  // Defaults go first, so that they never take the upstream from a ref that the user named.
  const defaults = config.folder && first.length > 0 ? [] : refsIn(user, `default_${family}`, 'default')
  const options = given.map((text): Ref => ({ text, origin: `--${family}-ref` }))
  const steps =
    family === 'infra'
      ? refsIn(config, config.values.middleware ? 'middleware' : 'infra_interceptors', 'steps')
      : []
  const named = [...first, ...options]
  const all = [...defaults.filter((ref) => !named.some(({ text }) => text === ref.text)), ...named, ...steps]
    .map((ref) => ({ ...ref, text: ref.text.trim() }))
    .filter((ref) => ref.text !== '')
  return all.filter((ref, i) => all.findIndex(({ text }) => text === ref.text) === i)
}

export interface Loaded {
  /** The same for every ref to one manifest. */
  identity: string
  /** What its own refs and paths are relative to. */
  folder: string
  manifest: Manifest
  source: Source
}

function placesFor(ref: string, family: Family, anchor: string, workspace: Workspace): string[] {
  const root = workspace.config.folder ?? workspace.anchor
  const folders = [
    root,
    join(root, family),
    join(root, 'config', family),
    anchor,
    dirname(anchor),
    join(workspace.userFolder, family),
  ]
  const paths = folders.map((folder) => pathFrom(folder, ref, workspace.env))
  const named = (path: string): string[] => (/\.ya?ml$/.test(ref) ? [path] : [path, `${path}.yaml`])
  return [pathFrom(anchor, ref, workspace.env), ...paths.flatMap(named)]
}

function notFound(ref: Ref, sought: string[], { cwd }: Workspace): UsageError {
  const lines = [`${ref.origin}: cannot find ${JSON.stringify(ref.text)}.`]
  if (ref.text.startsWith('standard:')) {
    lines.push(
      suggest(
        ref.text,
        [...standardManifests.keys()].map((name) => `standard:${name}`),
      ),
    )
  } else {
    lines.push('Looked for:', ...[...new Set(sought)].map((path) => `  ${path}`))
  }
  if (isFile(resolve(cwd, ref.text))) {
    lines.push('It is in the working directory, which refs are not relative to. Add --anchor . to use it.')
  }
  return new UsageError(lines.join('\n'))
}

export function loadRef(ref: Ref, family: Family, anchor: string, workspace: Workspace): Loaded {
  const load = (identity: string, folder: string, stem: string, written: Source): Loaded => {
    const schema = manifestSchema(stem)
    const source = withEnvValues(written, schema, workspace.env)
    return { identity, folder, source, manifest: checked(schema, source) }
  }
  const { config, env } = workspace
  const [, library, name = ''] = /^([\w-]{2,}):(.+)$/.exec(ref.text) ?? []
  const [, libraryFolder] =
    Object.entries(config.values.manifest_libraries ?? {}).find(([known]) => known === library) ?? []
  const inLibrary =
    libraryFolder === undefined
      ? []
      : [join(pathFrom(config.folder ?? anchor, libraryFolder, env), `${name.replace(/\.yaml$/, '')}.yaml`)]
  const tree = library === 'standard' && !inLibrary.some(isFile) ? standardManifests.get(name) : undefined
  if (tree) return load(ref.text, anchor, name, { tree, locate: (path) => `${ref.text}: ${fieldName(path)}` })

  const sought = [...inLibrary, ...placesFor(ref.text, family, anchor, workspace)]
  const file = sought.find(isFile)
  if (!file) throw notFound(ref, sought, workspace)
  workspace.filesRead.push(file)
  return load(realpathSync(file), dirname(file), parse(file).name, readYaml(file))
}
