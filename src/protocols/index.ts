import { anthropicMessages, anthropicTokenCount } from './anthropic.ts'
import { gemini, geminiEmbeddings, geminiErrorBody, geminiTokenCount } from './gemini.ts'
import { geminiModels, models, ollamaModels } from './listings.ts'
import { ollamaChat, ollamaEmbeddings, ollamaErrorBody, ollamaGenerate } from './ollama.ts'
import { openaiChat, openaiCompletions } from './openai-chat.ts'
import { openaiEmbeddings, openaiModerations } from './openai-embeddings.ts'
import { openaiImages, openaiSpeech, openaiTranscription } from './openai-media.ts'
import { openaiCompaction, openaiResponses, openaiTokenCount } from './openai-responses.ts'
import { commonErrorBody, type Protocol, type Refusal } from './protocol.ts'

/** The first that matches a request is its protocol. */
const PROTOCOLS: readonly Protocol[] = [
  openaiChat,
  openaiResponses,
  anthropicTokenCount,
  anthropicMessages,
  gemini,
  geminiTokenCount,
  geminiEmbeddings,
  ollamaChat,
  ollamaGenerate,
  ollamaEmbeddings,
  openaiCompletions,
  openaiCompaction,
  openaiTokenCount,
  openaiEmbeddings,
  openaiModerations,
  openaiImages,
  openaiSpeech,
  openaiTranscription,
  geminiModels,
  ollamaModels,
  models,
]

/** Undefined for an endpoint that is not cached. `path` has no query. */
export function protocolFor(method: string, path: string): Protocol | undefined {
  return PROTOCOLS.find((protocol) => protocol.matches(method, path))
}

const OLLAMA_PATH =
  /\/api\/(?:blobs\/[^/]+|copy|create|delete|ps|pull|push|show|version|web_fetch|web_search)$/
const GOOGLE_PATH =
  /\/v1(?:alpha|beta1?)\/(?!openai\/)|\/(?:cachedContents|interactions|locations)\b|:[a-z][A-Za-z]+$/

/** The error envelope for a path that no protocol matches. */
export function errorBodyFor(path: string, refusal: Refusal): string {
  if (OLLAMA_PATH.test(path)) return ollamaErrorBody(refusal)
  return GOOGLE_PATH.test(path) ? geminiErrorBody(refusal) : commonErrorBody(refusal)
}
