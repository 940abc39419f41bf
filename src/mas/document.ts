// The one document that a run uses: every ref merged, then overrides, the scope filter and hydration.
import { UsageError } from '../errors.ts'
import { type Gathered, type MergedStep, Merger, type Provider } from './merge.ts'
import { withOverrides } from './override.ts'
import { parseOverrides } from './override-syntax.ts'
import { refsOf } from './refs.ts'
import { manifestSchema, type ProviderSpec, type RuntimeSpec, wrapsLlmCalls } from './schemas.ts'
import { checked } from './shape.ts'
import { openWorkspace, type Surroundings, type Workspace } from './workspace.ts'
import { fieldName } from './yaml.ts'

export interface MasInput extends Surroundings {
  infraRef?: readonly string[] | undefined
  runtimeRef?: readonly string[] | undefined
  override?: readonly string[] | undefined
}

export interface MergedSpec extends Pick<ProviderSpec, 'proxy' | 'models' | 'runtime_engine'> {
  interceptors: MergedStep[]
}

export interface Merged {
  workspace: Workspace
  spec: MergedSpec
  /** The name of the manifest that gave the upstream, if one did. */
  leaf: string | undefined
  laterSpelling: boolean
}

export const asManifest = (spec: MergedSpec, leaf: string | undefined): object => ({
  apiVersion: 'infra/v1',
  kind: 'Infrastructure',
  metadata: { name: leaf || 'merged' },
  spec,
})

const connectionOf = ({ proxy, server }: ProviderSpec): ProviderSpec['proxy'] =>
  proxy?.api_base || !server ? proxy : server

const stated = <Fields extends object>(fields: Fields | null | undefined): Partial<Fields> =>
  Object.fromEntries(
    Object.entries(fields ?? {}).filter(([, value]) => (value ?? '') !== ''),
  ) as Partial<Fields>

function mergeProviders(specs: ProviderSpec[]): Pick<ProviderSpec, 'proxy' | 'models'> {
  const connections = specs.map(connectionOf)
  // A provider with no address leaves the upstream to the usual variables, and still names the key.
  const { api_base, api_key_env, timeout } =
    connections.findLast((each) => each?.api_base) ?? connections.findLast(Boolean) ?? {}
  const allowed = specs.flatMap(
    ({ models }) => (models?.allowed?.length ? models.allowed : models?.available) ?? [],
  )
  const defaults = specs.map((spec) => {
    const { llm, embed } = { ...stated(spec.defaults), ...stated(spec.models?.defaults) }
    return stated({ llm, embed })
  })
  return {
    proxy: stated({ api_base, api_key_env, timeout }),
    models: {
      allowed: [...new Set(allowed)],
      mappings: Object.fromEntries(specs.flatMap(({ models }) => Object.entries(models?.mappings ?? {}))),
      defaults: Object.assign({}, ...defaults),
    },
  }
}

function mergeRuntimes(specs: RuntimeSpec[]): RuntimeSpec {
  return Object.assign({}, ...specs.map(stated), {
    cache: Object.assign({}, ...specs.map(({ cache }) => stated(cache))),
  })
}

/** Later versions of MAS pick an upstream by model, so taking the last would send calls to the wrong one. */
function refuseSeveralLeaves(upstreams: Provider[]): void {
  const named = upstreams.filter((each) => !each.isDefault)
  const leaves = new Map(named.map(({ name, spec }) => [connectionOf(spec)?.api_base, name || 'a URL ref']))
  if (leaves.size < 2) return
  throw new UsageError(
    `Routing among several leaves is not supported, and these refs name ${[...leaves.values()].join(' and ')}. ` +
      'Keep one provider manifest, and give the others a route each with --upstream NAME=URL.',
  )
}

function hydrated(step: MergedStep, { defaultCacheFile }: Workspace): MergedStep {
  if (step.middleware !== 'llm_cache') return step
  const cache_path = step.params.cache_path || step.params.path || defaultCacheFile
  return { ...step, params: { ...step.params, cache_path } }
}

function gatherBoth(workspace: Workspace, input: MasInput): [Gathered, Gathered] {
  const failures: string[] = []
  const both = (['infra', 'runtime'] as const).map((family) => {
    try {
      return new Merger(workspace, family).gather(refsOf(family, workspace, input[`${family}Ref`] ?? []))
    } catch (error) {
      if (!(error instanceof UsageError)) throw error
      return void failures.push(error.message)
    }
  })
  if (failures.length > 0) throw new UsageError(failures.join('\n'))
  return both as [Gathered, Gathered]
}

export function mergeManifests(input: MasInput): Merged {
  const overrides = parseOverrides(input.override ?? [], ['infra', 'workspace'])
  const workspace = openWorkspace(
    input,
    overrides.filter(({ root }) => root === 'workspace'),
  )
  const [infra, runtime] = gatherBoth(workspace, input)
  const laterSpelling = infra.laterSpelling || Boolean(workspace.config.values.middleware)
  const upstreams = infra.providers.filter(({ spec }) => connectionOf(spec)?.api_base)
  if (laterSpelling) refuseSeveralLeaves(upstreams)
  const leaf = (upstreams.at(-1) ?? infra.providers.at(-1))?.name

  const merged: MergedSpec = {
    ...mergeProviders(infra.providers.map(({ spec }) => spec)),
    runtime_engine: mergeRuntimes([...infra.runtimes, ...runtime.runtimes]),
    interceptors: infra.steps,
  }
  const schema = manifestSchema('merged')
  const source = withOverrides(
    { tree: asManifest(merged, leaf), locate: (path) => `The merged manifests: ${fieldName(path)}` },
    schema,
    overrides.filter(({ root }) => root === 'infra'),
  )
  const spec = checked(schema, source).spec as ProviderSpec
  const steps = new Merger(workspace, 'infra').stepsOf(spec, source)
  const interceptors = steps.filter(wrapsLlmCalls).map((step) => hydrated(step, workspace))
  return {
    workspace,
    spec: { ...mergeProviders([spec]), runtime_engine: spec.runtime_engine, interceptors },
    leaf,
    laterSpelling,
  }
}
