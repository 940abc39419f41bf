// Whether leaving a hit's usage out could change what the host does next.
//
// Before each step the host prunes or compacts if its token meter has reached a share of the context window.
// The meter starts from the last answer's usage, or from its own estimate if that is higher or there is no
// usage. To that it adds estimates of the user messages that opened the step and of the tool results since.
// Those results do not exist yet, so each is taken to be as long as the host lets one be.
import { usageOf } from '../protocols/dsh.ts'
import { type Context, configsOf, contextWindowOf, type StreamChunk, type StreamRequest } from './host.ts'

const CHARS_PER_TOKEN = 4
const DEFAULT_THRESHOLD_RATIO = 0.8
const DEFAULT_RESULT_BYTES = 50 * 1024
/** `read` numbers its lines, up to 2,000, on top of its limit in bytes. */
const RESULT_FRAMING = 1.3

interface CompactionPolicy {
  provider?: string
  model?: string
  thresholdRatio?: number
  modelPolicies?: CompactionPolicy[]
}

/** `toolCalls` counts those before the chunk: the host's adapters report usage after the last block. */
export async function usageMatters(
  ctx: Context,
  request: StreamRequest,
  chunk: StreamChunk,
  toolCalls: number,
): Promise<boolean> {
  const usage = usageOf(chunk.usage)
  // The meter never sees a title's or a summary's usage.
  if (!usage || request.purpose) return false
  const contextWindow = await contextWindowOf(ctx, request)
  if (!contextWindow) return false

  const { messages } = request
  const opening =
    messages.findLastIndex((each) => each.role === 'assistant' || each.source?.kind === 'tool') + 1
  const results = toolCalls && toolCalls * longestResult(ctx)
  const mostAdded = (JSON.stringify(messages.slice(opening)).length + results) / CHARS_PER_TOKEN
  const reported = usage.input + usage.output
  if (reported + mostAdded < Math.floor(contextWindow * thresholdRatio(ctx, request))) return false
  return reported > leastEstimate(ctx, request, opening)
}

function thresholdRatio(ctx: Context, { provider, model }: StreamRequest): number {
  const ratios = configsOf<CompactionPolicy>(ctx, 'BasicCompactionEngine').map((config) => {
    const own = config.modelPolicies?.find((each) => each.provider === provider && each.model === model)
    return own?.thresholdRatio ?? config.thresholdRatio ?? DEFAULT_THRESHOLD_RATIO
  })
  if (ratios.length > 0) return Math.min(...ratios)
  // Another engine may act on any count.
  return ctx.get('compaction') ? 0 : DEFAULT_THRESHOLD_RATIO
}

/** In characters. The spill policy cuts the result of every tool but `read`, which has its own limit. */
function longestResult(ctx: Context): number {
  const spills = configsOf<{ maxInlineBytes?: number }>(ctx, 'spill-policy')
  if (spills.length === 0 && ctx.get('tools')) return Infinity
  const limits = [
    ...spills.map((config) => config.maxInlineBytes ?? Infinity),
    ...configsOf<{ readMaxBytes?: number }>(ctx, 'tool-fs').map((config) => config.readMaxBytes ?? 0),
  ]
  return RESULT_FRAMING * Math.max(DEFAULT_RESULT_BYTES, ...limits)
}

/** The meter ignores a usage that is no higher than this. */
function leastEstimate(
  ctx: Context,
  { system = '', tools = [], messages }: StreamRequest,
  end: number,
): number {
  const meter = ctx.get('tokenMeter')
  let tokens = (system.length + (tools.length && JSON.stringify(tools).length)) / CHARS_PER_TOKEN
  if (meter) for (const message of messages.slice(0, end)) tokens += meter.estimateMessage(message)
  return tokens
}
