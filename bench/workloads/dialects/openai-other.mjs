// OpenAI's endpoints that hold no conversation. Their answers are cut to the size of a chat answer.
import { fragments } from '../conversation.mjs'
import { dataEvents, floatsOf, json } from './framing.mjs'

const usage = { prompt_tokens: 250, completion_tokens: 150, total_tokens: 400 }
const endpoint = (path, dialect) => ({ route: 'openai', path: () => `/v1${path}`, ...dialect })

/** The whole prompt as one text. */
function transcript({ system, tools, task, history }) {
  const turns = history.flatMap(({ text, call, result }) => [text, JSON.stringify(call), result])
  return [system, ...tools.map((tool) => JSON.stringify(tool)), task, ...turns].join('\n')
}

const completion = (id, text, finish_reason = null) => ({
  id: `cmpl-${id}`,
  object: 'text_completion',
  created: 1798761600,
  model: 'gpt-3.5-turbo-instruct',
  choices: [{ index: 0, text, finish_reason }],
  ...(finish_reason && { usage }),
})

export const completions = endpoint('/completions', {
  request: (prompt) => ({
    model: 'gpt-3.5-turbo-instruct',
    prompt: transcript(prompt),
    stream: prompt.stream,
  }),
  whole: ({ id, text }) => json(completion(id, text, 'stop')),
  streamed({ id, text, call }) {
    const parts = fragments(text + JSON.stringify(call), 148).map((part) => completion(id, part))
    return dataEvents([...parts, completion(id, '', 'stop')], '[DONE]')
  },
})

const embeddingModel = 'text-embedding-3-small'

/** A prompt may have `inputs` and a reply `vectors`, for a batch. */
export const embeddings = endpoint('/embeddings', {
  request: (prompt) => ({
    model: embeddingModel,
    input: prompt.inputs ?? transcript(prompt),
    encoding_format: 'base64',
  }),
  whole({ text, vectors = [Buffer.from(text).subarray(0, 320)] }) {
    const data = vectors.map((bytes, index) => ({
      object: 'embedding',
      index,
      embedding: bytes.toString('base64'),
    }))
    return json({
      object: 'list',
      data,
      model: embeddingModel,
      usage: { prompt_tokens: 250, total_tokens: 250 },
    })
  },
  gist: (body) => JSON.stringify(JSON.parse(body).data?.map((item) => item.embedding)),
})

/** What a client gets that does not ask for base64: a number on each line. */
export const floatEmbeddings = endpoint('/embeddings', {
  request: ({ inputs }) => ({ model: embeddingModel, input: inputs }),
  whole({ vectors }) {
    const data = vectors.map((bytes, index) => ({ object: 'embedding', index, embedding: floatsOf(bytes) }))
    return json({ object: 'list', data, model: embeddingModel, usage }, 2)
  },
})

const CATEGORIES = ['harassment', 'hate', 'illicit', 'self-harm', 'sexual', 'violence']
const byCategory = (value) => Object.fromEntries(CATEGORIES.map((name) => [name, value]))

export const moderations = endpoint('/moderations', {
  request: (prompt) => ({ model: 'omni-moderation-latest', input: transcript(prompt) }),
  whole({ id }) {
    const result = { flagged: false, categories: byCategory(false), category_scores: byCategory(1 / 3000) }
    return json({ id: `modr-${id}`, model: 'omni-moderation-latest', results: [result] })
  },
})

export const images = endpoint('/images/generations', {
  request: (prompt) => ({ model: 'gpt-image-1', prompt: transcript(prompt) }),
  whole: ({ text }) =>
    json({ created: 1798761600, data: [{ b64_json: Buffer.from(text).toString('base64') }] }),
})

/** Bytes that are not UTF-8, as audio is not. */
const noise = (text) => Buffer.from(text).map((byte) => byte ^ 0xa5)

export const speech = endpoint('/audio/speech', {
  request: (prompt) => ({ model: 'tts-1', voice: 'alloy', input: transcript(prompt) }),
  whole: ({ text }) => ({ type: 'audio/mpeg', chunks: [noise(text)] }),
})

const BOUNDARY = 'bench-boundary'
const part = (disposition) => `--${BOUNDARY}\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n`

export const transcriptions = endpoint('/audio/transcriptions', {
  headers: { 'content-type': `multipart/form-data; boundary=${BOUNDARY}` },
  request: (prompt) => noise(transcript(prompt)),
  spell(audio) {
    const head = `${part('name="model"')}whisper-1\r\n${part('name="file"; filename="speech.mp3"')}`
    return Buffer.concat([Buffer.from(head), audio, Buffer.from(`\r\n--${BOUNDARY}--\r\n`)])
  },
  whole: ({ text }) => json({ text }),
})
