// One attempt against the real Cordis and LLM service. Only the adapter is a stand-in.
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { vi } from 'vitest'
import * as plugin from '../../src/dsh/index.ts'
import { cleanUp, tempDir } from '../support/index.ts'
import { fragments, interleave } from '../support/wires/wire.ts'
import { Context, invariants, llm, llmInvariant } from './service/host.mjs'

export const text = (content: string) => ({ type: 'text', text: content })
export const reasoning = (content: string) => ({ type: 'reasoning', text: content })
export const toolCall = (id: string, input: object) => ({
  type: 'tool-call',
  id,
  name: 'write',
  arguments: JSON.stringify(input),
})

/** A whole answer, its blocks interleaved and cut into small deltas. */
export function chunksOf(
  blocks: any[],
  { usage = { inputTokens: 120, outputTokens: 30 }, ...finish }: any = {},
) {
  const deltas = blocks.map((block, index) =>
    block.type === 'tool-call'
      ? fragments(block.arguments).map((argumentsDelta) => {
          return { type: 'tool-call-delta', index, id: block.id, name: block.name, argumentsDelta }
        })
      : fragments(block.text).map((piece) => ({ type: `${block.type}-delta`, index, text: piece })),
  )
  const kind = blocks.some((block) => block.type === 'tool-call') ? 'tool-calls' : 'stop'
  return [
    ...blocks.map((block, index) => ({ type: 'block-start', index, blockType: block.type })),
    ...interleave<object>(deltas),
    ...blocks.map((block, index) => ({ type: 'block-end', index, block })),
    { type: 'usage', usage },
    { type: 'finish', reason: { kind }, ...finish },
  ] as any[]
}

export const withoutUsage = (chunks: any[]) => chunks.filter((chunk) => chunk.type !== 'usage')
export const user = (content: string) =>
  llm.createUserMessage({ content: [text(content)], source: { kind: 'user' } })
export const toolResult = (callId: string, content: string) =>
  llm.createToolResultMessage({ callId, content: [text(content)], isError: false })

/** The message that the host would make of an answer. */
export function assistant(chunks: any[]) {
  const assembler = new llm.BlockAssembler()
  for (const chunk of chunks) assembler.push(chunk)
  const { replayState } = assembler
  const source = { provider: 'scripted', model: 'model-a', ...(replayState && { replayState }) }
  return llm.createAssistantMessage({ content: assembler.blocks(), source })
}

let answers = 0

export interface AttemptOptions {
  /** By default, an answer that was never given before. */
  adapter?: (request: any, workspace: string) => Iterable<any> | AsyncIterable<any>
  /** A function gets the attempt's variables. */
  adapterConfig?: object
  env?: Record<string, string>
  contextWindow?: number
  retryPolicy?: object
  /** Whether the host checks the order of chunks. */
  checked?: boolean
}

export async function startAttempt(config: object, options: AttemptOptions = {}) {
  const { adapter = () => chunksOf([text(`Answer ${++answers}`)]), contextWindow, checked = true } = options
  const folder = join(tempDir(), 'task--baseline--1')
  const workspace = join(folder, 'workspace')
  mkdirSync(workspace, { recursive: true })
  const requests: any[] = []

  class Scripted extends llm.LlmAdapter {
    async *stream(request: any) {
      requests.push(request)
      yield* adapter(request, workspace)
    }
    async resolveModel(provider: string, id: string) {
      return { provider, id, name: id, ...(contextWindow && { context: { contextWindow } }) }
    }
    providerRetryPolicy() {
      return options.retryPolicy && llm.resolveRetryPolicy(options.retryPolicy, 'test')
    }
  }

  const ctx: any = new Context()
  await ctx.plugin(invariants)
  await ctx.plugin(llm.default)
  if (checked) await ctx.plugin(llmInvariant)
  const env = { RERUN_WORKSPACE: workspace, DSH_HOME: join(folder, 'home'), ...options.env }
  const apply = (own: any) => void own.llm.registerAdapter(['scripted'], new Scripted())
  const { adapterConfig: given } = options
  await ctx.plugin(
    { name: 'llm-scripted', inject: ['llm'], apply },
    typeof given === 'function' ? given(env) : given,
  )

  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  const fiber = ctx.plugin(plugin, config)
  cleanUp(() => fiber.dispose())
  cleanUp(() => vi.unstubAllEnvs())
  await fiber

  const stream = (messages: string | object[], members: object = {}): AsyncGenerator<any> => {
    const history = typeof messages === 'string' ? [user(messages)] : [...messages]
    return ctx.llm.stream(
      llm.deepFreeze({ provider: 'scripted', model: 'model-a', messages: history, ...members }),
    )
  }
  return {
    ctx,
    workspace,
    env,
    requests,
    stream,
    stats: () => ctx.get('rerunCache').stats(),
    dispose: () => fiber.dispose(),
    ask: async (messages: string | object[], members?: object) => {
      const chunks = []
      for await (const chunk of stream(messages, members)) chunks.push(chunk)
      return chunks
    },
  }
}

/** What the plugin prints during this test. */
export function captureStderr() {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
  cleanUp(() => write.mockRestore())
  return () => write.mock.calls.map(([printed]) => printed).join('')
}
