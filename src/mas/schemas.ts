import * as v from 'valibot'
import { asText, closed, expected, isMapping, oneOf, open, suggest } from './shape.ts'

const text = v.string(expected('text'))
const flag = v.boolean(expected('true or false'))
const seconds = v.pipe(v.number(expected('a number of seconds')), v.minValue(0, expected('0 or more')))
const listOf = <Item extends v.GenericSchema>(item: Item): v.GenericSchema<unknown, v.InferOutput<Item>[]> =>
  v.array(item, expected('a list'))
const textByName = v.record(v.string(), text, expected('a mapping'))

function oneOrList<Item>(item: v.GenericSchema<Item>): v.GenericSchema<unknown, Item | Item[]> {
  return v.lazy((input) => (Array.isArray(input) ? listOf(item) : item))
}

const cacheFields = {
  enabled: v.optional(flag),
  allow_read: v.optional(flag),
  allow_write: v.optional(flag),
  raise_on_miss: v.optional(flag),
  include_preview: v.optional(flag),
  cache_path: v.nullish(text),
  path: v.nullish(text),
  write_mode: v.nullish(
    v.pipe(
      text,
      v.transform((mode) => mode.trim().toLowerCase() || 'append'),
      oneOf('write mode', ['append', 'replace']),
    ),
  ),
  miss_log_path: v.nullish(text),
  replay_delay_min_s: v.nullish(seconds),
  replay_delay_max_s: v.nullish(seconds),
}
const cacheParams = closed(cacheFields)
export type CacheParams = v.InferOutput<typeof cacheParams>

const numeric = (input: unknown): unknown =>
  typeof input === 'string' && Number.isFinite(Number(input)) ? Number(input) : input
const rate = v.pipe(v.unknown(), v.transform(numeric), v.number(expected('a number from 0 to 1')))
const notStatus = expected('an HTTP error status, 400 to 599')
const status = v.pipe(
  v.unknown(),
  v.transform(numeric),
  v.number(notStatus),
  v.check((code) => Number.isInteger(code) && code >= 400 && code <= 599, notStatus),
)
const faultFields = {
  rate: v.nullish(rate),
  failure_rate: v.nullish(rate),
  status_codes: v.nullish(listOf(status)),
  errors: v.nullish(listOf(status)),
  message: v.nullish(text),
  seed: v.nullish(v.number(expected('a number'))),
}
const faultParams = closed(faultFields)
export type FaultParams = v.InferOutput<typeof faultParams>

/** The one name of a step that goes by several. */
export const stepId = (name: string): string =>
  name.replaceAll('-', '_').replace('chaos_lite', 'fault_inject')

const paramsById = new Map<string, v.GenericSchema<unknown, object>>([
  ['llm_cache', cacheParams],
  ['fault_inject', faultParams],
])

interface Scope {
  applies_to?: string | string[] | null
  for?: string | string[] | null
}

export function wrapsLlmCalls(step: Scope): boolean {
  const scope = [step.applies_to ?? step.for ?? []].flat()
  return scope.length === 0 || scope.includes('LLM_CALL') || scope.includes('llm')
}

export interface StepSpec extends Scope {
  middleware?: string | null
  layer?: string | null
  id?: string | null
  ref?: string | null
  per?: string | null
  params?: object | null
}

export const nameOfStep = (step: StepSpec): string | undefined =>
  step.middleware || step.layer || step.id || undefined

const underParams = Object.fromEntries(
  Object.keys({ ...cacheFields, ...faultFields }).map((name) => [name, 'params']),
)
const stepKinds = [...paramsById.keys()]
const notBoth = (one: string, other: string): v.GenericSchema<unknown, never> =>
  v.never(`${one} and ${other} are two names for one field. Keep one.`)

/** A step's params depend on which step it is, so its schema is made from the step itself. */
function stepSchema(unnamed: { id: string } | { problem: string }): v.GenericSchema<unknown, StepSpec> {
  return v.lazy((input) => {
    const step: StepSpec = isMapping(input) ? input : {}
    const stated = nameOfStep(step)
    const name = asText(stated ?? ('id' in unnamed ? unnamed.id : ''))
    const params = step.ref ? undefined : paramsById.get(stepId(name))
    const usable = Boolean(params ?? step.ref) || !wrapsLlmCalls(step)
    const unknown = `unknown step ${JSON.stringify(name)}. ${suggest(name, stepKinds)}`
    const named = v.nullish(
      v.pipe(
        text,
        v.check((own) => usable || own !== stated, unknown),
      ),
    )
    const missing = 'id' in unnamed ? `not stated, and the file's name is an ${unknown}` : unnamed.problem
    return open(
      {
        middleware:
          usable || stated
            ? named
            : v.pipe(
                v.nullish(text, ''),
                v.check(() => false, missing),
              ),
        layer: step.middleware ? v.optional(notBoth('middleware', 'layer')) : named,
        id: named,
        ref: v.nullish(text),
        applies_to: v.nullish(oneOrList(oneOf('operation', ['LLM_CALL', 'TOOL_HTTP', 'OTEL_EXPORT']))),
        for: v.nullish(
          step.applies_to ? notBoth('applies_to', 'for') : oneOrList(oneOf('operation', ['llm', 'tool'])),
        ),
        per: v.nullish(
          v.pipe(
            oneOf('value', ['all', 'destination']),
            v.check((per) => per === 'all', '"per: destination" is not supported. Use "per: all".'),
          ),
        ),
        params: v.nullish(params ?? v.record(v.string(), v.unknown(), expected('a mapping'))),
      },
      underParams,
    )
  })
}

const inlineStep = stepSchema({ problem: `a step needs a ref, or one of: ${stepKinds.join(', ')}.` })
const steps = v.nullish(listOf(v.lazy((input) => (typeof input === 'string' ? text : inlineStep))))
export type Steps = v.InferOutput<typeof steps>

const bundleSpec = open({
  entries: v.nullish(
    listOf(
      v.lazy((entry) =>
        open({
          id: v.nullish(text),
          type: v.nullish(text),
          ref: v.nullish(text),
          pipeline: steps,
          applies_to: v.nullish(oneOrList(text)),
          wraps: v.nullish(
            isMapping(entry) && entry.applies_to ? notBoth('applies_to', 'wraps') : oneOrList(text),
          ),
        }),
      ),
    ),
  ),
  includes: v.nullish(listOf(text)),
  interceptors: steps,
  pipeline: steps,
})
export type BundleSpec = v.InferOutput<typeof bundleSpec>

const runtimeSpec = closed({
  cache: v.nullish(closed({ enabled: v.nullish(flag), read: v.nullish(flag), write: v.nullish(flag) })),
  engine: v.nullish(v.record(v.string(), v.unknown(), expected('a mapping'))),
  stream: v.nullish(flag),
  parallel: v.nullish(flag),
})
export type RuntimeSpec = v.InferOutput<typeof runtimeSpec>

// Neither message repeats the value, which may be a secret put in the wrong field.
const connectionFields = {
  api_base: v.nullish(
    v.pipe(
      text,
      v.check(
        (url) => url === '' || (/^https?:\/\//i.test(url) && URL.canParse(url)),
        'expected an address that starts with http:// or https://.',
      ),
    ),
  ),
  api_key_env: v.nullish(
    v.pipe(
      text,
      // Some providers' keys are valid names, but no name has so long a word. Names get printed.
      v.regex(
        /^(?!.*[^\W_]{20})([A-Za-z_]\w*)?$/,
        "expected a variable's name, such as OPENAI_API_KEY, not a key.",
      ),
    ),
  ),
  timeout: v.nullish(seconds),
}
const connection = v.nullish(open(connectionFields))
const modelDefaults = v.nullish(open({ llm: v.nullish(text), embed: v.nullish(text) }))

const providerSpec = open(
  {
    protocol: v.nullish(oneOf('protocol', ['openai'])),
    proxy: connection,
    server: connection,
    models: v.nullish(
      open({
        allowed: v.nullish(listOf(text)),
        available: v.nullish(listOf(text)),
        mappings: v.nullish(textByName),
        defaults: modelDefaults,
      }),
    ),
    defaults: modelDefaults,
    interceptors: steps,
    pipeline: steps,
    runtime_engine: v.nullish(runtimeSpec),
  },
  Object.fromEntries(Object.keys(connectionFields).map((name) => [name, 'proxy'])),
)
export type ProviderSpec = v.InferOutput<typeof providerSpec>

const roleOfKind = {
  InfraMiddleware: 'step',
  InfraInterceptor: 'step',
  InfraBundle: 'bundle',
  LLMProxy: 'provider',
  LLMLocal: 'provider',
  Infrastructure: 'provider',
  RuntimeEngine: 'runtime',
  ToolServerRegistry: 'other',
  ToolRegistry: 'other',
  ToolProvider: 'other',
  Application: 'other',
  Datastore: 'other',
  PersonalSecrets: 'other',
  SecretsProvider: 'other',
} as const

export type Manifest = { name: string; stem: string } & (
  | { role: 'step'; spec: StepSpec }
  | { role: 'bundle'; spec: BundleSpec }
  | { role: 'provider'; spec: ProviderSpec }
  | { role: 'runtime'; spec: RuntimeSpec }
  | { role: 'other'; spec: unknown }
)

/** `stem` is the file's name less its extension, which names a step that does not name itself. */
export function manifestSchema(stem: string): v.GenericSchema<unknown, Manifest> {
  const specs = {
    step: stepSchema({ id: stem }),
    bundle: bundleSpec,
    provider: providerSpec,
    runtime: runtimeSpec,
    other: v.unknown(),
  }
  return v.lazy((input) => {
    const kind = isMapping(input) ? input.kind : undefined
    const role = Object.entries(roleOfKind).find(([known]) => known === kind)?.[1] ?? 'other'
    const envelope = open(
      {
        apiVersion: oneOf('version', ['infra/v1']),
        kind: oneOf('kind', Object.keys(roleOfKind)),
        metadata: v.nullish(open({ name: v.nullish(text), description: v.nullish(text) })),
        spec: v.nullish(specs[role], {}),
      },
      { params: 'spec', middleware: 'spec', proxy: 'spec' },
    )
    return v.pipe(
      envelope,
      v.transform(({ metadata, spec }) => ({ role, name: metadata?.name || stem, stem, spec }) as Manifest),
    )
  })
}

const refs = v.nullish(oneOrList(text))

/** A workspace file and the user file share one format. */
export const configSchema = open({
  infra_refs: refs,
  infra_interceptors: refs,
  middleware: refs,
  runtime_refs: refs,
  manifest_libraries: v.nullish(textByName),
  default_infra: refs,
  default_runtime: refs,
  cache_dir: v.nullish(text),
  paths: v.nullish(open({ cache_dir: v.nullish(text) })),
})
export type Config = v.InferOutput<typeof configSchema>
