// The Cordis plugin for the DeepSeek Harness. With a default export, the loader would ignore the named ones.
import type { PluginConfig } from './config.ts'
import type { Context } from './host.ts'
import { RerunCache } from './rerun-cache.ts'
import { serveWebTool } from './web-tools.ts'

export { Config, type PluginConfig } from './config.ts'
export * from './normalization.ts'
export { RerunCache, type Stats } from './rerun-cache.ts'

export const name = 'rerun-llm-cache'

/**
 * @example
 * await ctx.plugin(await import('llm-reprise/dsh'), { root: '/srv/llm-cache', mode: 'strict' })
 */
export async function apply(ctx: Context, config: PluginConfig): Promise<void> {
  const cache = new RerunCache(ctx, config)
  // The listeners come before the first wait, so that no call can pass the cache while it opens.
  ctx.effect(() => () => cache.close())
  ctx.provide('rerunCache', cache)
  ctx.on('tools/execute', (execution, next) => serveWebTool(cache.opened, execution, next))
  ctx.on('llm/stream', (request, next) => cache.serve(request, next))
  await cache.opened
}
