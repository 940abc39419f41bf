// Many programs list the models before they call one, so a strict run needs the last listing that was seen.
import { geminiErrorBody } from './gemini.ts'
import { judgeResult } from './judging.ts'
import { ollamaErrorBody } from './ollama.ts'
import { commonErrorBody, type Protocol } from './protocol.ts'

function listing(name: string, pattern: RegExp, errorBody: Protocol['errorBody']): Protocol {
  return {
    name,
    matches: (method, path) => method === 'GET' && pattern.test(path),
    request: { shape: {} },
    repeats: 'fresh',
    judge: judgeResult(
      (data) =>
        [data, data.data, data.models, data.publisherModels].some(Array.isArray) ||
        typeof (data.id ?? data.name) === 'string',
    ),
    errorBody,
  }
}

export const geminiModels = listing(
  'gemini-models',
  /\/(?:v1beta|publishers\/[^/]+)\/models(?:\/[^/]+)?$/,
  geminiErrorBody,
)
export const ollamaModels = listing('ollama-models', /\/api\/tags$/, ollamaErrorBody)
export const models = listing('models', /\/models(?:\/[^/]+)?$/, commonErrorBody)
