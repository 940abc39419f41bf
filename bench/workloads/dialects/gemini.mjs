import { fragments } from '../conversation.mjs'
import { dataEvents, floatsOf, json } from './framing.mjs'

const model = 'gemini-2.5-flash'
const verb = ({ stream }) => (stream ? 'streamGenerateContent?alt=sse' : 'generateContent')
const callPart = ({ id, name, input }) => ({ functionCall: { id, name, args: input } })

function request({ system, tools, task, image, history }) {
  const turns = history.flatMap(({ text, call, result }) => [
    { role: 'model', parts: [{ text }, callPart(call)] },
    { role: 'user', parts: [{ functionResponse: { id: call.id, name: call.name, response: { result } } }] },
  ])
  const functionDeclarations = tools.map(({ schema, ...tool }) => ({ ...tool, parametersJsonSchema: schema }))
  const shown = image ? [{ inlineData: { mimeType: 'image/png', data: image } }] : []
  return {
    contents: [{ role: 'user', parts: [{ text: task }, ...shown] }, ...turns],
    systemInstruction: { parts: [{ text: system }] },
    ...(tools.length > 0 && { tools: [{ functionDeclarations }] }),
    generationConfig: { temperature: 0 },
  }
}

const usageMetadata = { promptTokenCount: 250, candidatesTokenCount: 150, totalTokenCount: 400 }

const chunk = (responseId, part, finishReason) => ({
  candidates: [{ content: { role: 'model', parts: [part] }, finishReason, index: 0 }],
  ...(finishReason && { usageMetadata }),
  modelVersion: model,
  responseId,
})

export const gemini = {
  route: 'gemini',
  path: (prompt) => `/v1beta/models/${model}:${verb(prompt)}`,
  request,
  whole: ({ id, text }) => json(chunk(id, { text }, 'STOP')),
  streamed: ({ id, text, call, textEvents = 149 }) =>
    dataEvents([
      ...fragments(text, textEvents).map((part) => chunk(id, { text: part })),
      chunk(id, callPart(call), 'STOP'),
    ]),
}

export const geminiEmbeddings = {
  route: 'gemini',
  path: () => '/v1beta/models/gemini-embedding-001:batchEmbedContents',
  request: ({ inputs }) => ({
    requests: inputs.map((text) => ({
      model: 'models/gemini-embedding-001',
      content: { parts: [{ text }] },
    })),
  }),
  whole: ({ vectors }) => json({ embeddings: vectors.map((bytes) => ({ values: floatsOf(bytes) })) }, 2),
}

export const vertex = {
  ...gemini,
  route: 'vertex',
  path: (prompt) => `/v1/projects/example/locations/global/publishers/google/models/${model}:${verb(prompt)}`,
}
