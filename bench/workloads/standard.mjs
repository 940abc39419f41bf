// A workload is { name, about, bytes, route, connections, calls, replays, gist }.
// Its `calls` are recorded and its `replays` replayed. A call is { id, path, headers?, body, answer }.
import { bytesOf } from '../lib/check.mjs'
import { MB } from '../lib/measure.mjs'
import { codingSession, question } from './conversation.mjs'
import { openaiChat } from './dialects/openai-chat.mjs'
import { Random } from './random.mjs'

/** Spells `{ prompt, reply }` exchanges in a dialect. `spell` turns a request into its text. */
export function workloadOf(
  name,
  exchanges,
  { dialect = openaiChat, connections = 1, spell = dialect.spell ?? JSON.stringify } = {},
) {
  const calls = exchanges.map(({ prompt, reply }, index) => ({
    id: `bench-${index}`,
    path: dialect.path(prompt),
    headers: dialect.headers,
    body: Buffer.from(spell(dialect.request(prompt))),
    answer: prompt.stream ? dialect.streamed(reply) : dialect.whole(reply),
  }))
  const sent = calls.reduce((sum, call) => sum + call.body.length, 0)
  const answered = calls.reduce((sum, call) => sum + bytesOf(call.answer).length, 0)
  const inMb = (bytes) => `${(bytes / MB).toFixed(1)} MB`
  const about = `${calls.length} calls, ${connections} at a time, ${inMb(sent)} sent, ${inMb(answered)} answered`
  const { route, gist } = dialect
  return { name, about, bytes: sent + answered, route, gist, connections, calls, replays: calls }
}

/** Distinct 1 KB requests with JSON answers, over 16 connections. A shuffled `replayed` of them are replayed. */
export function small({ name = 'small', count = 2000, replayed = count, dialect } = {}) {
  const random = new Random(1)
  const exchanges = Array.from({ length: count }, (_, number) => question(random, number))
  const workload = workloadOf(name, exchanges, { dialect, connections: 16 })
  const about = workload.about + (replayed < count ? `; ${replayed} replayed` : '')
  return { ...workload, about, replays: random.shuffled(workload.calls).slice(0, replayed) }
}

/** One tool-calling conversation that grows from 30 KB to 600 KB, with 150 stream events an answer. */
export function agent({ name = 'agent', turns = 200, workspace, ...spelling } = {}) {
  return workloadOf(name, codingSession(new Random(2), turns, workspace), spelling)
}

/** The standard workloads by name, at the benchmark's size. Each takes its generator's options. */
export function standardWorkloads({ quick }) {
  const size = (full) => (quick ? full / 10 : full)
  return {
    small: (options) => small({ count: size(2000), ...options }),
    agent: (options) => agent({ turns: size(200), ...options }),
    scale: (options) => small({ name: 'scale', count: size(20_000), replayed: size(2000), ...options }),
  }
}
