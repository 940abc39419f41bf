import { anthropicMessages } from './anthropic.ts'
import { openaiChat } from './openai-chat.ts'
import { commonErrorBody, type Protocol, type Refusal } from './protocol.ts'

/** The first that matches a request is its protocol. */
const PROTOCOLS: readonly Protocol[] = [openaiChat, anthropicMessages]

/** Undefined for an endpoint that is not cached. `path` has no query. */
export function protocolFor(method: string, path: string): Protocol | undefined {
  return PROTOCOLS.find((protocol) => protocol.matches(method, path))
}

/** The error envelope for a path that no protocol matches. */
export function errorBodyFor(_path: string, refusal: Refusal): string {
  return commonErrorBody(refusal)
}
