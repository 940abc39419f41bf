import { expect, test } from 'vitest'
import { tempDir } from '../support/index.ts'
import { captureStderr, chunksOf, startAttempt, text, toolCall } from './in-process.ts'

const ratio = (config: object) => (ctx: any) =>
  ctx.plugin({ name: 'BasicCompactionEngine', apply() {} }, config)
const forModel = (model: string) =>
  ratio({ modelPolicies: [{ provider: 'scripted', model, thresholdRatio: 0.1 }] })

// The window is a million tokens, so the host compacts at 800,000 unless told otherwise.
test.each<[string, boolean, any]>([
  ['far below the threshold', false, { tokens: 700_000, calls: 2 }],
  ['over the threshold', true, { tokens: 800_000 }],
  ['just under it, with nothing to follow', false, { tokens: 790_000 }],
  ['just under it, with a tool result to follow', true, { tokens: 790_000, calls: 1 }],
  ['further under it, with many to follow', true, { tokens: 700_000, calls: 9 }],
  ['just under it, after a long user message', true, { tokens: 790_000, prompt: 'x'.repeat(41_000) }],
  ["under the host's own estimate", false, { tokens: 800_000, members: { system: 'x'.repeat(3_300_000) } }],
  ['for a summary', false, { tokens: 900_000, members: { purpose: 'compaction' } }],
  ['with no known window', false, { tokens: 900_000, contextWindow: 0 }],
  ['over a lowered threshold', true, { tokens: 300_000, mount: ratio({ thresholdRatio: 0.3 }) }],
  ["over this model's threshold", true, { tokens: 300_000, mount: forModel('model-a') }],
  ["over another model's threshold", false, { tokens: 300_000, mount: forModel('model-b') }],
  ['under an unknown engine', true, { tokens: 100, mount: (ctx: any) => ctx.provide('compaction', {}) }],
  [
    'with tool results of any size',
    true,
    { tokens: 100, calls: 1, mount: (ctx: any) => ctx.provide('tools', {}) },
  ],
  ['with `usage: recorded`', true, { tokens: 100, config: { usage: 'recorded' } }],
])('a hit %s reports usage: %s', async (_, isReported, given) => {
  const { tokens, calls = 0, prompt = 'Hi', contextWindow = 1e6, members, mount, config } = given
  captureStderr()
  const root = tempDir()
  const usage = { inputTokens: 10, cacheReadTokens: tokens - 30, outputTokens: 20 }
  const blocks = [text('On it'), ...Array.from({ length: calls }, (_, i) => toolCall(`call_${i}`, {}))]
  await (await startAttempt({ root }, { adapter: () => chunksOf(blocks, { usage }) })).ask(prompt, members)

  const { ctx, ask, stats } = await startAttempt({ root, mode: 'strict', ...config }, { contextWindow })
  await mount?.(ctx)
  const reported = (await ask(prompt, members)).filter((chunk) => chunk.type === 'usage')
  expect(reported).toEqual(isReported ? [{ type: 'usage', usage }] : [])
  expect(stats()).toEqual({ hits: 1, misses: 0, ...(isReported && { hitsWithUsage: 1 }) })
})
