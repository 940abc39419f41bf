// The Gemini API, and Google's models on Vertex AI.
import type { Level } from '../key/canonical.ts'
import type { RequestFormat } from '../key/reader.ts'
import { fieldText, type KeyedRequest } from '../key/request.ts'
import { modelInPath, postsTo } from './endpoints.ts'
import { commonProblem, HOLDS_ERROR, hasItems, judgeReasons, judgeResult, UNFINISHED } from './judging.ts'
import { indexOf, type Loose, numberOf, objectOf, objectsOf, stringOf, sumOf } from './loose.ts'
import {
  type ParsedAnswer,
  type Path,
  type PieceSink,
  type Protocol,
  type Refusal,
  takeWholeCall,
  type Usage,
  type Verdict,
} from './protocol.ts'

/** Google's APIs take each name in camel case and in snake case. */
function level(members: Level): Level {
  const snakeCased = Object.entries(members).map(([name, shape]) => [
    name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
    shape,
  ])
  return { ...members, ...(Object.fromEntries(snakeCased) as Level) }
}

const media = level({ inlineData: { data: 'sealed' }, fileData: {} })
const content: Level = {
  parts: level({
    ...media,
    thoughtSignature: 'sealed',
    functionCall: { id: 'call-id' },
    functionResponse: { id: 'call-reference', parts: media },
  }),
}

const keyHolder = level({
  apiKey: 'secret',
  apiKeyString: 'secret',
  accessToken: 'secret',
  idToken: 'secret',
})
const auth = level({ ...keyHolder, apiKeyConfig: keyHolder, oauthConfig: keyHolder, oidcConfig: keyHolder })
const tool = level({
  functionDeclarations: {},
  retrieval: level({ externalApi: level({ apiAuth: auth, authConfig: auth }) }),
  googleMaps: level({ authConfig: auth }),
  exaAiSearch: keyHolder,
  parallelAiSearch: keyHolder,
  mcpServers: level({ streamableHttpTransport: { headers: 'headers' } }),
})

const generation = level({
  contents: content,
  systemInstruction: content,
  tools: tool,
  toolConfig: level({ functionCallingConfig: {} }),
  generationConfig: level({ thinkingConfig: {} }),
  safetySettings: {},
})

const request: RequestFormat = {
  shape: level({ ...generation, labels: 'omitted', generateContentRequest: generation }),
  conversation: 'contents',
  fromModel: (each) => each.tag('role') === 'model',
}

const STATUS_NAMES: Record<number, string> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  409: 'ABORTED',
  500: 'INTERNAL',
}

export function geminiErrorBody({ status, message }: Refusal): string {
  const name = STATUS_NAMES[status] ?? (status < 500 ? 'FAILED_PRECONDITION' : 'UNAVAILABLE')
  return JSON.stringify({ error: { code: status, status: name, message } })
}

function verbs(names: string): Protocol['matches'] {
  return postsTo(new RegExp(`/(?:models|tunedModels|endpoints)/[^:]+:(?:${names})$`))
}

const REASONS = {
  whole: ['STOP', 'MAX_TOKENS', 'CONTINUATION'],
  refused: [
    'SAFETY',
    'IMAGE_SAFETY',
    'RECITATION',
    'IMAGE_RECITATION',
    'PROHIBITED_CONTENT',
    'IMAGE_PROHIBITED_CONTENT',
    'BLOCKLIST',
    'SPII',
    'MODEL_ARMOR',
  ],
}
const SEALED = new Set<unknown>(['thoughtSignature', 'inlineData', 'continuationToken', 'logprobsResult'])

const common = { modelOf: modelInPath, errorBody: geminiErrorBody }

export const gemini: Protocol = {
  ...common,
  name: 'gemini',
  matches: verbs('generateContent|streamGenerateContent'),
  request,
  repeats: 'draw',
  judge,
  ending({ data }) {
    const chunk = objectOf(data)
    return isBlocked(chunk) || objectsOf(chunk.candidates).some((each) => each.finishReason)
      ? 'closing'
      : undefined
  },
  pieces(data, take) {
    if (Array.isArray(data)) objectsOf(data).forEach((chunk, i) => chunkPieces(chunk, [i], take))
    else chunkPieces(objectOf(data), [], take)
  },
  // A call's arguments are the model's own JSON, whatever its members are called.
  sealed: (path) => !path.includes('functionCall') && path.some((step) => SEALED.has(step)),
  usageAt: [['usageMetadata']],
}

export const geminiTokenCount: Protocol = {
  ...common,
  name: 'gemini-token-count',
  matches: verbs('countTokens'),
  request,
  repeats: 'same',
  judge: judgeResult((data) => typeof data.totalTokens === 'number'),
}

const embeds = verbs('embedContent|batchEmbedContents')
/** Other models' predictions can write to a bucket. */
const predictsEmbeddings = postsTo(/\/models\/[^/:]*embedding[^/:]*:predict$/)

export const geminiEmbeddings: Protocol = {
  ...common,
  name: 'gemini-embeddings',
  matches: (method, path) => embeds(method, path) || predictsEmbeddings(method, path),
  request: { shape: { labels: 'omitted', content, requests: { content }, instances: {}, parameters: {} } },
  repeats: 'same',
  judge: judgeResult(
    (data) => [objectOf(data.embedding).values, data.embeddings, data.predictions].some(hasItems),
    (data) => usageIn(data) ?? predictionUsage(data),
  ),
  sealed: () => true,
  usageAt: [
    ['usageMetadata'],
    ['metadata', 'billableCharacterCount'],
    ['predictions', '*', 'embeddings', 'statistics', 'token_count'],
  ],
}

function chunkPieces(chunk: Loose, root: Path, take: PieceSink): void {
  objectsOf(chunk.candidates).forEach((candidate, position) => {
    const channel = `${indexOf(candidate, position)}`
    objectsOf(objectOf(candidate.content).parts).forEach((part, i) => {
      const at = [...root, 'candidates', position, 'content', 'parts', i]
      take(channel, part.thought ? 'reasoning' : 'text', part.text, [...at, 'text'])
      if (!part.functionCall) return
      const call = objectOf(part.functionCall)
      takeWholeCall(take, call.id, call.name, call.args)
      // Vertex AI can stream each argument's value.
      objectsOf(call.partialArgs).forEach(({ jsonPath, stringValue, willContinue }, j) => {
        const path = [...at, 'functionCall', 'partialArgs', j, 'stringValue']
        take(`${channel} ${stringOf(jsonPath)}`, 'input', stringValue ?? '', path, !willContinue)
      })
    })
  })
}

function isBlocked(chunk: Loose): boolean {
  return Boolean(objectOf(chunk.promptFeedback).blockReason)
}

/** There is no closing event: only the candidates' reasons tell a whole answer from a cut one. */
function judge(answer: ParsedAnswer, asked: KeyedRequest | undefined): Verdict {
  // Without `alt=sse` a stream is one JSON array.
  const chunks = objectsOf(answer.events.flatMap(({ data }) => data ?? []))
  const reasons = new Map<number, unknown>()
  const spoke = new Set<number>()
  let usage: Usage | undefined
  let model: string | undefined
  for (const chunk of chunks) {
    usage = usageIn(chunk) ?? usage
    model ??= stringOf(chunk.modelVersion)
    objectsOf(chunk.candidates).forEach((candidate, position) => {
      const index = indexOf(candidate, position)
      reasons.set(index, candidate.finishReason ?? reasons.get(index))
      if (hasItems(objectOf(candidate.content).parts)) spoke.add(index)
    })
  }
  let problem = commonProblem(answer) ?? (chunks.some((chunk) => chunk.error) ? HOLDS_ERROR : undefined)
  if (!problem && chunks.some(isBlocked)) return { refusal: true, usage, model }
  if (answer.framing !== 'whole' && asked && reasons.size < candidatesAskedFor(asked)) problem ??= UNFINISHED
  for (const [index, reason] of reasons) if (reason === 'STOP' && !spoke.has(index)) problem ??= 'it is empty'
  return { ...(problem ? { problem } : judgeReasons([...reasons.values()], REASONS)), usage, model }
}

function candidatesAskedFor(asked: KeyedRequest): number {
  const text = fieldText(asked, 'generationConfig') ?? fieldText(asked, 'generation_config')
  const config = objectOf(JSON.parse(text ?? '{}'))
  return Number(config.candidateCount ?? config.candidate_count ?? 1)
}

function usageIn({ usageMetadata }: Loose): Usage | undefined {
  if (!usageMetadata) return undefined
  const usage = objectOf(usageMetadata)
  return {
    input: sumOf(usage.promptTokenCount, usage.toolUsePromptTokenCount),
    output: sumOf(usage.candidatesTokenCount, usage.thoughtsTokenCount),
    cacheRead: numberOf(usage.cachedContentTokenCount),
    reasoning: numberOf(usage.thoughtsTokenCount),
  }
}

function predictionUsage({ predictions }: Loose): Usage | undefined {
  const counts = objectsOf(predictions).map(
    (each) => objectOf(objectOf(each.embeddings).statistics).token_count,
  )
  return counts.length > 0 ? { input: sumOf(...counts), output: 0 } : undefined
}
