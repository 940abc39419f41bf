// The little that the plugin knows of Cordis and DSH, so that it imports neither.

export interface StreamMessage {
  readonly role: string
  readonly content: readonly object[]
  readonly source?: { readonly kind: string }
}

/** The request of `llm/stream`. Members that are not named here are part of the key all the same. */
export interface StreamRequest {
  readonly provider: string
  readonly model: string
  readonly messages: readonly StreamMessage[]
  readonly system?: string
  readonly tools?: readonly object[]
  readonly purpose?: string
  readonly sessionId?: string
  readonly signal?: AbortSignal
}

export interface StreamChunk {
  type: string
  usage?: object
  blockType?: string
  reason?: { kind: string; failure?: { code: string; message: string } }
}

/** The rest of the waterfall: later listeners, then the adapter. */
export type NextStream = () => AsyncIterable<StreamChunk>

export interface ToolExecution {
  readonly name: string
  readonly arguments: unknown
}

export interface ToolResult {
  readonly isError: boolean
  readonly value?: unknown
}

interface Services {
  settings: { get(namespace: string): unknown }
  launchEnvironment: { get(name: string): { value: string } | undefined }
  llm: {
    listConfigurableProviders?(): { provider: string; settingsNs: string; settingsPath: string[] }[]
    providerRetryPolicy(provider: string): { mode: string }
    resolveModelInfo(provider: string, model: string): Promise<{ context?: { contextWindow: number } }>
  }
  tokenMeter: { estimateMessage(message: StreamMessage): number }
  compaction: object
  tools: object
}

interface Mount {
  config?: unknown
  getEffects(): { label: string }[]
}

export interface Context {
  on(event: 'llm/stream', listener: (request: StreamRequest, next: NextStream) => unknown): unknown
  on(
    event: 'tools/execute',
    listener: (execution: ToolExecution, next: () => Promise<ToolResult>) => unknown,
  ): unknown
  provide(name: string, service: object): unknown
  effect(start: () => () => Promise<void>): unknown
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined
  registry: { values(): Iterable<{ name?: string; fibers: Iterable<Mount> }> }
}

/** Under this policy the host retries any failed finish for ever. */
export function retriesAlways(ctx: Context, provider: string): boolean {
  try {
    return ctx.get('llm')?.providerRetryPolicy(provider).mode === 'always'
  } catch {
    // The provider has no adapter, and so no policy.
    return false
  }
}

export async function contextWindowOf(ctx: Context, request: StreamRequest): Promise<number | undefined> {
  const info = await ctx
    .get('llm')
    ?.resolveModelInfo(request.provider, request.model)
    .catch(() => undefined)
  return info?.context?.contextWindow
}

/** The config of each mount of a plugin. An agent preset's mounts are hidden from `ctx.get`, but not from this. */
export function configsOf<Config>(ctx: Context, plugin: string): Config[] {
  const configs: Config[] = []
  for (const { name, fibers } of ctx.registry.values()) {
    if (name === plugin) for (const { config } of fibers) configs.push((config ?? {}) as Config)
  }
  return configs
}

/** Each mounted plugin that has registered an adapter. The host does not say for which routes. */
export function adapterPlugins(ctx: Context): { name: string | undefined; config: unknown }[] {
  return [...ctx.registry.values()].flatMap(({ name, fibers }) =>
    [...fibers]
      .filter((mount) => mount.getEffects().some(({ label }) => label === 'llm.registerAdapter()'))
      .map(({ config }) => ({ name, config })),
  )
}
