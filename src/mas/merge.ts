// Walks refs and bundles, and gathers what they say about steps, upstreams and the built-in cache.
import { UsageError } from '../errors.ts'
import { type Family, isUrl, type Loaded, loadRef, type Ref } from './refs.ts'
import {
  type BundleSpec,
  nameOfStep,
  type ProviderSpec,
  type RuntimeSpec,
  type StepSpec,
  type Steps,
  stepId,
} from './schemas.ts'
import type { Mapping } from './shape.ts'
import { pathFrom, type Workspace } from './workspace.ts'
import type { FieldPath } from './yaml.ts'

export interface MergedStep {
  middleware: string
  applies_to: string[]
  params: Mapping
}

export interface Provider {
  /** Its `metadata.name`; empty for a URL ref. */
  name: string
  spec: ProviderSpec
  isDefault: boolean
}

export interface Gathered {
  steps: MergedStep[]
  providers: Provider[]
  runtimes: RuntimeSpec[]
  /** Whether any file uses a name that only later versions of MAS know. */
  laterSpelling: boolean
}

const OPERATIONS: Record<string, string> = { llm: 'LLM_CALL', tool: 'TOOL_HTTP' }
const PATH_PARAMS = ['cache_path', 'path', 'miss_log_path']

/** A document that names further refs, and the manifests that led to it. */
interface Parent extends Pick<Loaded, 'folder' | 'source'> {
  trail: string[]
}

export class Merger {
  private readonly workspace: Workspace
  private readonly family: Family
  private readonly failures = new Set<string>()
  /** Bundles that list each other twice over would otherwise take for ever. */
  private budget = 10_000

  constructor(workspace: Workspace, family: Family) {
    this.workspace = workspace
    this.family = family
  }

  /** Throws one error for all the refs that failed. */
  gather(refs: readonly Ref[]): Gathered {
    const all = nothing()
    for (const ref of refs) {
      const part = nothing()
      if (isUrl(ref.text) && URL.canParse(ref.text) && this.family === 'infra') {
        part.providers.push({ name: '', spec: { proxy: { api_base: ref.text } }, isDefault: false })
      } else {
        this.follow(ref, this.workspace.anchor, [], part)
      }
      const providers = ref.role === 'steps' ? [] : part.providers
      all.providers.push(...providers.map((each) => ({ ...each, isDefault: ref.role === 'default' })))
      all.steps.push(...part.steps)
      all.runtimes.push(...part.runtimes)
      all.laterSpelling ||= part.laterSpelling
    }
    this.throwFailures()
    return all
  }

  /** The steps of the merged document, to which overrides may have added refs and relative paths. */
  stepsOf(spec: ProviderSpec, source: Loaded['source']): MergedStep[] {
    const into = nothing()
    this.ownSteps(spec, { folder: this.workspace.anchor, source, trail: [] }, into)
    this.throwFailures()
    return into.steps
  }

  private throwFailures(): void {
    if (this.failures.size > 0) throw new UsageError([...this.failures].join('\n'))
  }

  private follow(ref: Ref, folder: string, trail: string[], into: Gathered): void {
    if (this.budget-- < 0) return
    try {
      if (this.budget < 0) throw new UsageError(`${ref.origin}: the bundles name over 10,000 manifests.`)
      if (isUrl(ref.text)) {
        throw new UsageError(`${ref.origin}: only a top-level infra ref may be a URL, and it must be valid.`)
      }
      const loaded = loadRef(ref, this.family, folder, this.workspace)
      if (trail.includes(loaded.identity)) {
        const cycle = [...trail.slice(trail.indexOf(loaded.identity)), loaded.identity]
        throw new UsageError(`${ref.origin}: these refs form a cycle: ${cycle.join(' -> ')}.`)
      }
      this.take(loaded, { ...loaded, trail: [...trail, loaded.identity] }, into)
    } catch (error) {
      if (!(error instanceof UsageError)) throw error
      this.failures.add(error.message)
    }
  }

  private take({ manifest }: Loaded, parent: Parent, into: Gathered): void {
    if (manifest.role !== 'bundle' && (manifest.role === 'runtime') !== (this.family === 'runtime')) {
      const problem =
        this.family === 'runtime'
          ? 'a runtime ref must be a RuntimeEngine. Give this file with --infra-ref or infra_refs.'
          : 'a RuntimeEngine is not an infra ref. Give it with --runtime-ref or runtime_refs.'
      throw new UsageError(`${parent.source.locate(['kind'])}: ${problem}`)
    }
    switch (manifest.role) {
      case 'step':
        return this.step({ id: manifest.stem, ...manifest.spec }, parent.folder, into)
      case 'bundle':
        return this.bundle(manifest.spec, parent, into)
      case 'runtime':
        return void into.runtimes.push(manifest.spec)
      case 'provider':
        into.providers.push({ name: manifest.name, spec: manifest.spec, isDefault: false })
        into.runtimes.push(manifest.spec.runtime_engine ?? {})
        into.laterSpelling ||= Boolean(manifest.spec.pipeline)
        return this.ownSteps(manifest.spec, parent, into)
      case 'other':
    }
  }

  private child(text: string, at: FieldPath, parent: Parent, into: Gathered): void {
    this.follow({ text: text.trim(), origin: parent.source.locate(at) }, parent.folder, parent.trail, into)
  }

  private bundle(spec: BundleSpec, parent: Parent, into: Gathered): void {
    if (!spec.entries?.length) {
      spec.includes?.forEach((ref, i) => this.child(ref, ['spec', 'includes', i], parent, into))
      this.ownSteps(spec, parent, into)
      return
    }
    spec.entries.forEach(({ ref, wraps }, i) => {
      into.laterSpelling ||= Boolean(wraps)
      if (ref) this.child(ref, ['spec', 'entries', i, 'ref'], parent, into)
    })
    spec.entries.forEach(({ pipeline }, i) =>
      this.steps(pipeline, ['spec', 'entries', i, 'pipeline'], parent, into),
    )
  }

  private ownSteps(
    spec: Pick<BundleSpec, 'interceptors' | 'pipeline'>,
    parent: Parent,
    into: Gathered,
  ): void {
    const field = spec.interceptors?.length ? 'interceptors' : 'pipeline'
    this.steps(spec[field], ['spec', field], parent, into)
  }

  private steps(list: Steps, at: FieldPath, parent: Parent, into: Gathered): void {
    list?.forEach((item, i) => {
      const step: StepSpec = typeof item === 'string' ? { ref: item } : item
      if (!step.ref) return this.step(step, parent.folder, into)
      const named = nothing()
      const failuresBefore = this.failures.size
      this.child(step.ref, [...at, i], parent, named)
      into.steps.push(...named.steps.slice(0, 1))
      into.laterSpelling ||= named.laterSpelling
      if (named.steps.length === 0 && this.failures.size === failuresBefore) {
        this.failures.add(`${parent.source.locate([...at, i])}: ${JSON.stringify(step.ref)} holds no step.`)
      }
    })
  }

  private step(step: StepSpec, folder: string, into: Gathered): void {
    const params: Mapping = { ...step.params }
    for (const name of PATH_PARAMS) {
      const path = params[name]
      if (typeof path === 'string')
        params[name] = path.trim() && pathFrom(folder, path.trim(), this.workspace.env)
    }
    const scope = [step.applies_to ?? step.for ?? []].flat().map((name) => OPERATIONS[name] ?? name)
    const applies_to = scope.length > 0 ? scope : ['LLM_CALL']
    into.steps.push({ middleware: stepId(nameOfStep(step) ?? ''), applies_to, params })
    into.laterSpelling ||= Boolean(step.layer ?? step.for ?? step.per)
  }
}

function nothing(): Gathered {
  return { steps: [], providers: [], runtimes: [], laterSpelling: false }
}
