import { anthropic } from './anthropic.ts'
import { openaiChat } from './openai-chat.ts'
import type { Wire } from './wire.ts'

export { anthropic, openaiChat }

/** The stand-in provider speaks these, and the tests in test/faults run once for each. */
export const wires: Wire[] = [openaiChat, anthropic]
