import { asTurns, fragments, sseData, type ToolCall, type Turn, type WholeAnswer, type Wire } from './wire.ts'

export const gemini: Wire = {
  name: 'Gemini',
  streamType: 'text/event-stream',

  request: (turns, { model = 'model-a', system, stream, apiKey = 'test-key', headers, extra } = {}) => ({
    path: `/gemini/v1beta/models/${model}:${stream ? 'streamGenerateContent?alt=sse' : 'generateContent'}`,
    headers: { 'x-goog-api-key': apiKey, ...headers },
    body: {
      contents: asTurns(turns).map(content),
      ...(system && { systemInstruction: { parts: [{ text: system }] } }),
      ...extra,
    },
  }),

  serves: (pathname) => /:(generateContent|streamGenerateContent)$/.test(pathname),
  wantsStream: ({ path }) => path.includes(':streamGenerateContent'),

  plain: (answer) =>
    chunk(
      answer,
      parts(answer, (text) => (text ? [text] : [])),
      true,
    ),

  events: (answer) =>
    parts(answer, fragments).map((part, at, all) => event(chunk(answer, [part], at === all.length - 1))),

  errorEvent: (message) => event({ error: { code: 503, status: 'UNAVAILABLE', message } }),

  textOf: (body) =>
    (/^[{[]/.test(body) ? [JSON.parse(body)].flat() : sseData(body))
      .flatMap((each) => each.candidates[0].content.parts)
      .map((part) => (part.thought ? '' : (part.text ?? '')))
      .join(''),

  errorMessageOf: (body) => JSON.parse(body).error.message,
}

function content(turn: Turn) {
  if (turn.role === 'user') return { role: 'user', parts: [{ text: turn.text }] }
  if (turn.role === 'tool') {
    const { id, name } = turn.call
    return {
      role: 'user',
      parts: [{ functionResponse: { ...(id && { id }), name, response: { output: turn.text } } }],
    }
  }
  return {
    role: 'model',
    parts: [...(turn.text ? [{ text: turn.text }] : []), ...(turn.toolCalls ?? []).map(callPart)],
  }
}

function callPart({ id, name, input }: ToolCall) {
  return { functionCall: { ...(id && { id }), name, args: input } }
}

/** The signature rides on the first part after the thoughts. */
function parts({ thinking, signature, text, toolCalls }: WholeAnswer, split: (text: string) => string[]) {
  const said = [...split(text).map((piece) => ({ text: piece })), ...toolCalls.map(callPart)]
  return [
    ...split(thinking).map((piece) => ({ text: piece, thought: true })),
    ...said.map((part, at) => (thinking && at === 0 ? { ...part, thoughtSignature: signature } : part)),
  ]
}

function chunk({ serial, finish, usage, extra }: WholeAnswer, parts: object[], isLast: boolean) {
  const finishReason = { stop: 'STOP', length: 'MAX_TOKENS', refusal: 'SAFETY' }[finish]
  const output = isLast ? usage.output : 0
  return {
    candidates: [{ content: { role: 'model', parts }, ...(isLast && { finishReason }), index: 0 }],
    usageMetadata: {
      promptTokenCount: usage.input,
      candidatesTokenCount: output,
      totalTokenCount: usage.input + output,
      promptTokensDetails: [{ modality: 'TEXT', tokenCount: usage.input }],
    },
    modelVersion: 'model-a',
    responseId: `answer-${serial}`,
    ...extra,
  }
}

function event(data: object) {
  return `data: ${JSON.stringify(data)}\r\n\r\n`
}
