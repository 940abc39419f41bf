import { anthropic } from './anthropic.ts'
import { gemini } from './gemini.ts'
import { ollama } from './ollama.ts'
import { openaiChat } from './openai-chat.ts'
import { openaiResponses } from './openai-responses.ts'
import type { Wire } from './wire.ts'

export { anthropic, gemini, ollama, openaiChat, openaiResponses }

/** The stand-in provider speaks these, and the tests in test/faults run once for each. */
export const wires: Wire[] = [openaiChat, openaiResponses, anthropic, gemini, ollama]
