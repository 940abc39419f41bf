// Inputs unlike the standard workloads. Each takes a `size`: 1 in full, 0.1 for about a tenth of the bytes.
// Each but `moving-marker` also takes a dialect.
import { codingSession, question } from './conversation.mjs'
import { anthropic } from './dialects/anthropic.mjs'
import { openaiChat } from './dialects/openai-chat.mjs'
import { embeddings } from './dialects/openai-other.mjs'
import { Random } from './random.mjs'
import { workloadOf } from './standard.mjs'

const times = (count, make) => Array.from({ length: Math.ceil(count) }, (_, index) => make(index))

/** Each request repeats the history, so a conversation's bytes grow as the square of its turns. */
const session = (size) => codingSession(new Random(3), Math.round(200 * Math.sqrt(size)))

/** A dialect whose requests pass through `change`. */
const changed = (dialect, change) => ({ ...dialect, request: (prompt) => change(dialect.request(prompt)) })

/** As Python's `json.dumps(value, sort_keys=True)` writes it. */
function pythonJson(value) {
  if (Array.isArray(value)) return `[${value.map(pythonJson).join(', ')}]`
  if (typeof value === 'object') {
    const names = Object.keys(value).sort()
    return `{${names.map((name) => `"${name}": ${pythonJson(value[name])}`).join(', ')}}`
  }
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`
  return JSON.stringify(value).replace(/[\u0080-\uffff]/g, escaped)
}

const python = (size, dialect) => workloadOf('python', session(size), { dialect, spell: pythonJson })

function toolsFirst(size, given = openaiChat) {
  const dialect = changed(given, ({ messages, input, contents, ...rest }) => ({
    ...rest,
    messages,
    input,
    contents,
  }))
  return workloadOf('tools-first', session(size), { dialect })
}

/** 64 conversations of one agent take turns. They share a system prompt and tools, and differ from the task on. */
function interleaved(size, dialect) {
  const random = new Random(4)
  const turns = 20
  const sessions = times(64 * size, () => codingSession(random, turns))
  const { system, tools } = sessions[0][0].prompt
  const exchanges = times(turns, (turn) => sessions.map((exchanges) => exchanges[turn]))
    .flat()
    .map(({ prompt, reply }) => ({ prompt: { ...prompt, system, tools }, reply }))
  return workloadOf('interleaved', exchanges, { dialect, connections: Math.ceil(sessions.length / 4) })
}

/** Midway, a summary replaces the task and all but the last three turns. */
function compacted(size, dialect) {
  const exchanges = session(size)
  const middle = Math.floor(exchanges.length / 2)
  const task = `Summary so far: ${new Random(5).text(4000)}`
  const compact = ({ prompt, reply }) => ({
    prompt: { ...prompt, task, history: prompt.history.slice(middle - 3) },
    reply,
  })
  return workloadOf('compacted', [...exchanges.slice(0, middle), ...exchanges.slice(middle).map(compact)], {
    dialect,
  })
}

/** Only the last 30 turns are sent, so from then on no request starts as an earlier one did. */
function slidingWindow(size, dialect) {
  const exchanges = codingSession(new Random(9), 300).map(({ prompt, reply }) => ({
    prompt: { ...prompt, history: prompt.history.slice(-30) },
    reply,
  }))
  return workloadOf('sliding-window', exchanges.slice(-Math.ceil(250 * size)), { dialect })
}

/** Anthropic's cache marker sits on the newest block, so no request is a plain extension of the last. */
function movingMarker(size) {
  const dialect = changed(anthropic, (request) => {
    request.messages.at(-1).content.at(-1).cache_control = { type: 'ephemeral' }
    return request
  })
  return workloadOf('moving-marker', session(size), { dialect })
}

/** Four questions, each about its own 20 MB image. */
function images(size, dialect) {
  const random = new Random(6)
  const exchanges = times(4, (number) => {
    const { prompt, reply } = question(random, number)
    return { prompt: { ...prompt, image: random.bytes(20e6 * size).toString('base64') }, reply }
  })
  return workloadOf('images', exchanges, { dialect })
}

/** Three answers of 100,000 events each. */
function longStreams(size, dialect) {
  const random = new Random(7)
  const textEvents = Math.round(100_000 * size)
  const exchanges = codingSession(random, 3).map(({ prompt, reply }) => ({
    prompt,
    reply: { ...reply, text: random.text(textEvents * 4), textEvents },
  }))
  return workloadOf('long-streams', exchanges, { dialect })
}

/** 20 batches of 250 passages, with 1,536 dimensions a vector. */
function embeddingBatches(size, dialect = embeddings) {
  const random = new Random(8)
  const vector = () => Buffer.from(Float32Array.from({ length: 1536 }, () => random.below(1e6) / 1e7).buffer)
  const exchanges = times(20, () => ({
    prompt: { inputs: times(250 * size, () => random.text(1000)) },
    reply: { vectors: times(250 * size, vector) },
  }))
  return workloadOf('embedding-batches', exchanges, { dialect, connections: 4 })
}

export const SHAPES = {
  python,
  'tools-first': toolsFirst,
  interleaved,
  compacted,
  'sliding-window': slidingWindow,
  'moving-marker': movingMarker,
  images,
  'long-streams': longStreams,
  'embedding-batches': embeddingBatches,
}
