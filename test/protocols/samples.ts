// One good exchange for each cached endpoint and each form that its answer takes.
import {
  anthropic,
  type Call,
  gemini,
  ollama,
  openaiChat,
  openaiResponses,
  plainReply,
  streamReply,
  type Wire,
  wires,
} from '../support/index.ts'
import { sse, sseData } from '../support/wires/wire.ts'

export interface Sample {
  name: string
  protocol: string
  call: Call
  reply: { headers: Record<string, string>; body: Array<string | Buffer> }
  /** Whose error envelope the endpoint uses. */
  wire: Wire
  /** A member that the key leaves out. */
  excluded?: object
  /** What the answer says that it cost. */
  usage?: { input: number; output: number }
  /** Whether a repeat inside a run gets an answer of its own. */
  draws?: boolean
}

export const ALL_BYTES = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))
export const VERTEX = '/vertex/v1/projects/p/locations/us-east5/publishers'

export const typed = (type: string, ...body: Array<string | Buffer>) => ({
  headers: { 'content-type': type },
  body,
})
export const json = (value: object) => typed('application/json', JSON.stringify(value))
export const events = (...values: object[]) => typed('text/event-stream', ...values.map((each) => sse(each)))

export function upload(path: string, parts: Array<[string, string | Buffer]>, boundary = 'boundary-1'): Call {
  const encoded = parts.flatMap(([name, value]) => {
    const file =
      typeof value === 'string' ? '' : '; filename="a.bin"\r\nContent-Type: application/octet-stream'
    return [`--${boundary}\r\nContent-Disposition: form-data; name="${name}"${file}\r\n\r\n`, value, '\r\n']
  })
  return {
    path,
    headers: { 'content-type': `multipart/form-data; boundary=${boundary}` },
    body: bytesOf([...encoded, `--${boundary}--\r\n`]),
  }
}

export function bytesOf(chunks: Array<string | Buffer>) {
  return Buffer.concat(chunks.map((chunk) => Buffer.from(chunk)))
}

const usage = { input: 120, output: 30 }
const inputOnly = { input: 120, output: 0 }
const oldCounts = { prompt_tokens: 120, completion_tokens: 30, total_tokens: 150 }
const newCounts = {
  input_tokens: 120,
  output_tokens: 30,
  total_tokens: 150,
  input_tokens_details: { text_tokens: 120 },
}

const openai = { wire: openaiChat, excluded: { user: 'u', metadata: { a: 'b' }, prompt_cache_key: 'k' } }
const claude = { wire: anthropic, excluded: { metadata: { user_id: 'u' } } }
const google = { wire: gemini, excluded: { labels: { team: 't' } } }
const local = { wire: ollama, excluded: { keep_alive: '5m' } }
const generation = { usage, draws: true }

const CHATS = new Map([
  [openaiChat, { protocol: 'openai-chat', ...openai }],
  [openaiResponses, { protocol: 'openai-responses', ...openai }],
  [anthropic, { protocol: 'anthropic-messages', ...claude }],
  [gemini, { protocol: 'gemini', ...google }],
  [ollama, { protocol: 'ollama-chat', ...local }],
])

function chat(wire: Wire, stream: boolean, name = wire.name, path?: string): Sample {
  const call = wire.request('Name a river', { stream })
  return {
    ...CHATS.get(wire)!,
    ...generation,
    name: stream ? `${name}, streamed` : name,
    call: { ...call, path: path ?? call.path },
    reply: stream ? streamReply(wire) : typed('application/json', plainReply(wire).body),
  }
}

function samplesOf(
  protocol: string,
  shared: Omit<Sample, 'name' | 'protocol' | 'call' | 'reply'>,
  forms: Record<string, [Call, Sample['reply']]>,
): Sample[] {
  return Object.entries(forms).map(([name, [call, reply]]) => ({ name, protocol, call, reply, ...shared }))
}

const post = (path: string, body: object): Call => ({ path, body: { model: 'model-a', ...body } })
const choice = (text: string, finish_reason: string | null) => ({
  choices: [{ index: 0, text, finish_reason }],
})
const generated = { done: true, done_reason: 'stop', context: [1, 2], prompt_eval_count: 120, eval_count: 30 }
const { messages } = anthropic.request('Name a river').body
const { contents } = gemini.request('Name a river').body
const sound: Array<[string, string | Buffer]> = [
  ['model', 'model-a'],
  ['file', ALL_BYTES],
]

export const samples: Sample[] = [
  ...wires.flatMap((wire) => [chat(wire, false), chat(wire, true)]),
  chat(
    openaiChat,
    false,
    'Azure chat',
    '/openai/openai/deployments/d/chat/completions?api-version=2024-10-21',
  ),
  chat(openaiResponses, true, 'Azure responses', '/openai/openai/v1/responses'),
  chat(anthropic, false, 'Claude on Vertex', `${VERTEX}/anthropic/models/m@1:rawPredict`),
  chat(anthropic, true, 'Claude on Vertex', `${VERTEX}/anthropic/models/m@1:streamRawPredict`),
  chat(gemini, true, 'Gemini on Vertex', `${VERTEX}/google/models/m:streamGenerateContent?alt=sse`),
  {
    ...chat(gemini, true, 'Gemini as an array', '/gemini/v1/models/m:streamGenerateContent'),
    reply: json(sseData(streamReply(gemini).body.join(''))),
  },
  ...samplesOf(
    'openai-completions',
    { ...openai, ...generation },
    {
      completions: [
        post('/openai/v1/completions', { prompt: 'A' }),
        json({ ...choice('river', 'stop'), usage: oldCounts }),
      ],
      'completions, streamed': [
        post('/openai/v1/completions', { prompt: 'A', stream: true }),
        events(choice('riv', null), { ...choice('er', 'length'), usage: oldCounts }),
      ],
    },
  ),
  ...samplesOf(
    'openai-compaction',
    { ...openai, ...generation },
    {
      compaction: [
        post('/openai/v1/responses/compact', { input: messages }),
        json({ output: [{ type: 'compaction', encrypted_content: 'e30=' }], usage: newCounts }),
      ],
    },
  ),
  ...samplesOf('openai-token-count', openai, {
    'OpenAI token count': [
      post('/openai/v1/responses/input_tokens', { input: 'A' }),
      json({ input_tokens: 120 }),
    ],
  }),
  ...samplesOf(
    'openai-embeddings',
    { ...openai, usage: inputOnly },
    {
      'OpenAI embeddings': [
        post('/openai/v1/embeddings', { input: ['oak'] }),
        json({
          data: [{ index: 0, embedding: [0.5, -1] }],
          usage: { prompt_tokens: 120, total_tokens: 120 },
        }),
      ],
    },
  ),
  ...samplesOf('openai-moderations', openai, {
    moderations: [post('/openai/v1/moderations', { input: 'A' }), json({ results: [{ flagged: false }] })],
  }),
  ...samplesOf(
    'openai-images',
    { ...openai, ...generation },
    {
      images: [
        post('/openai/v1/images/generations', { prompt: 'A' }),
        json({ data: [{ b64_json: 'AAAA' }], usage: newCounts }),
      ],
      'image edits, streamed': [
        upload('/openai/v1/images/edits', [
          ['image[]', ALL_BYTES],
          ['stream', 'true'],
        ]),
        events(
          { type: 'image_edit.partial_image', b64_json: 'AA==' },
          { type: 'image_edit.completed', b64_json: 'AAAA', usage: newCounts },
        ),
      ],
    },
  ),
  ...samplesOf(
    'openai-speech',
    { ...openai, draws: true },
    {
      speech: [post('/openai/v1/audio/speech', { input: 'A' }), typed('audio/mpeg', ALL_BYTES)],
    },
  ),
  ...samplesOf(
    'openai-speech',
    { ...openai, ...generation },
    {
      'speech, streamed': [
        post('/openai/v1/audio/speech', { input: 'A', stream_format: 'sse' }),
        events(
          { type: 'speech.audio.delta', audio: 'AAAA' },
          { type: 'speech.audio.done', usage: newCounts },
        ),
      ],
    },
  ),
  ...samplesOf(
    'openai-transcription',
    { ...openai, ...generation },
    {
      transcription: [
        upload('/openai/v1/audio/transcriptions', sound),
        json({ text: 'Danube', usage: newCounts }),
      ],
      'transcription, streamed': [
        upload('/openai/v1/audio/transcriptions', [...sound, ['stream', 'true']]),
        events(
          { type: 'transcript.text.delta', delta: 'Danube' },
          { type: 'transcript.text.done', text: 'Danube', usage: newCounts },
        ),
      ],
    },
  ),
  ...samplesOf(
    'openai-transcription',
    { ...openai, draws: true },
    {
      'translation as text': [
        upload('/openai/v1/audio/translations', [...sound, ['response_format', 'text']]),
        typed('text/plain; charset=utf-8', 'Danube\n'),
      ],
    },
  ),
  ...samplesOf('anthropic-token-count', claude, {
    'Anthropic token count': [
      post('/anthropic/v1/messages/count_tokens?beta=true', { messages }),
      json({ input_tokens: 120 }),
    ],
    'Claude token count on Vertex': [
      post(`${VERTEX}/anthropic/models/count-tokens:rawPredict`, { messages }),
      json({ input_tokens: 120 }),
    ],
  }),
  ...samplesOf('gemini-token-count', google, {
    'Gemini token count': [
      post('/gemini/v1beta/models/m:countTokens', { contents }),
      json({ totalTokens: 120, promptTokensDetails: [{ tokenCount: 120 }] }),
    ],
  }),
  ...samplesOf('gemini-embeddings', google, {
    'Gemini embedding': [
      post('/gemini/v1/models/m:embedContent', { content: contents[0] }),
      json({ embedding: { values: [0.5] } }),
    ],
    'Gemini embeddings': [
      post('/gemini/v1/models/m:batchEmbedContents', { requests: [{ content: contents[0] }] }),
      json({ embeddings: [{ values: [0.5] }] }),
    ],
  }),
  ...samplesOf(
    'gemini-embeddings',
    { ...google, usage: inputOnly },
    {
      'Vertex embeddings': [
        post(`${VERTEX}/google/models/text-embedding-005:predict`, { instances: [{ content: 'oak' }] }),
        json({ predictions: [{ embeddings: { values: [0.5], statistics: { token_count: 120 } } }] }),
      ],
    },
  ),
  ...samplesOf(
    'ollama-generate',
    { ...local, ...generation },
    {
      'Ollama generate': [
        post('/ollama/api/generate', { prompt: 'A', stream: false }),
        json({ response: 'river', ...generated }),
      ],
      'Ollama generate, streamed': [
        post('/ollama/api/generate', { prompt: 'A' }),
        typed(
          'application/x-ndjson',
          ...[
            { response: 'river', done: false },
            { response: '', ...generated },
          ].map((line) => `${JSON.stringify(line)}\n`),
        ),
      ],
    },
  ),
  ...samplesOf(
    'ollama-embeddings',
    { ...local, usage: inputOnly },
    {
      'Ollama embed': [
        post('/ollama/api/embed', { input: 'oak' }),
        json({ embeddings: [[0.5]], prompt_eval_count: 120 }),
      ],
    },
  ),
  ...samplesOf('ollama-embeddings', local, {
    'Ollama embeddings': [post('/ollama/api/embeddings', { prompt: 'oak' }), json({ embedding: [0.5] })],
  }),
]

/** The call with more top-level members, or more fields if it is an upload. */
export function withMembers(call: Call, members: object): Call {
  if (!Buffer.isBuffer(call.body)) return { ...call, body: { ...call.body, ...members } }
  const fields = Object.entries(members).map(([name, value]): [string, string] => [
    name,
    JSON.stringify(value),
  ])
  const closing = '--boundary-1--\r\n'
  return { ...call, body: bytesOf([call.body.subarray(0, -closing.length), upload('', fields).body]) }
}
