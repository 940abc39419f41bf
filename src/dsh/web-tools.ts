// The host's web tools call a provider outside the LLM service, and their results differ each time.
// Recording them keeps a strict attempt offline, and lets the steps after a search replay.
import type { Attempt } from './attempt.ts'
import type { ToolExecution, ToolResult } from './host.ts'

const WEB_TOOLS = new Set(['web_search', 'web_fetch'])

/** The listener for `tools/execute`. The host shows a throw to the model as the tool's error. */
export async function serveWebTool(
  opened: Promise<Attempt>,
  { name, arguments: input }: ToolExecution,
  next: () => Promise<ToolResult>,
): Promise<ToolResult> {
  if (!WEB_TOOLS.has(name)) return next()
  let result: ToolResult | undefined
  async function live(): Promise<unknown> {
    result = await next()
    if (result.isError) throw new Error('A failure is not recorded.')
    return result.value
  }
  try {
    const value = await (await opened).callTool({ name, args: [input], live })
    // The host renders a replayed value as it did the live one.
    return result ?? { isError: false, value }
  } catch (error) {
    if (result) return result
    throw error
  }
}
