import { expect, test } from 'vitest'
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
import { events, json, type Sample, samples, typed } from './samples.ts'
import { keyed, parsed, protocolOf } from './support.ts'

function judge(call: Call, reply: Sample['reply']) {
  return protocolOf(call).judge(parsed(reply), Buffer.isBuffer(call.body) ? undefined : keyed(call))
}

function verdictOf(call: Call, reply: Sample['reply']) {
  const { problem, refusal } = judge(call, reply)
  return problem ? 'not stored' : refusal ? 'refusal' : 'stored'
}

test.each(samples.filter(({ reply }) => reply.body.length > 1))(
  '$name is not whole before the event that ends it',
  ({ call, reply }) => {
    // A chat stream may stop after its reason, without the usage and [DONE].
    const optional = reply.body.at(-1) === 'data: [DONE]\n\n' ? 2 : 0
    const needed = reply.body.slice(0, reply.body.length - optional).join('')
    for (let length = 0; length < needed.trimEnd().length; length += 1 + (length % 3)) {
      expect(verdictOf(call, { ...reply, body: [needed.slice(0, length)] }), `${length}`).toBe('not stored')
    }
    expect(verdictOf(call, { ...reply, body: [needed] })).toBe('stored')
  },
)

test.each(wires)(
  '$name: the event that ends a stream is held back, and none before its content ends',
  (wire) => {
    const reply = streamReply(wire, {
      thinking: 'Let me think',
      text: 'Here it is',
      toolCalls: [{ name: 'f', input: {} }],
    })
    const protocol = protocolOf(wire.request(''))
    const first = parsed(reply).events.findIndex((event) => protocol.ending!(event))
    expect(first).toBeGreaterThanOrEqual(reply.body.length - 3)
    expect(verdictOf(wire.request(''), { ...reply, body: reply.body.slice(0, first) })).toBe('not stored')
  },
)

const REASONS: Array<[Wire, string, Record<string, string[]>]> = [
  [
    openaiChat,
    'length',
    {
      stored: ['stop', 'eos', 'model_length', 'function_call'],
      refusal: ['content_filter'],
      'not stored': ['error', 'abort', 'insufficient_system_resource'],
    },
  ],
  [
    openaiResponses,
    'max_output_tokens',
    {
      stored: ['max_messages'],
      refusal: ['content_filter'],
      'not stored': ['steered', 'reasoning_deadline_exceeded'],
    },
  ],
  [
    anthropic,
    'max_tokens',
    {
      stored: ['stop_sequence', 'pause_turn', 'compaction'],
      refusal: ['refusal'],
      'not stored': ['server_timeout', 'schema_enforcement_failed'],
    },
  ],
  [
    gemini,
    'MAX_TOKENS',
    {
      stored: ['STOP', 'CONTINUATION'],
      refusal: ['IMAGE_SAFETY', 'RECITATION', 'SPII'],
      'not stored': ['OTHER', 'MALFORMED_FUNCTION_CALL', 'MISSING_THOUGHT_SIGNATURE'],
    },
  ],
  [ollama, 'length', { stored: ['stop'], 'not stored': ['load', 'unload'] }],
]

test.each(REASONS)('$name: the reason for stopping decides', (wire, usual, verdicts) => {
  const replies = [
    typed('application/json', plainReply(wire, { finish: 'length' }).body),
    streamReply(wire, { finish: 'length' }),
  ]
  for (const [verdict, reasons] of [
    ...Object.entries(verdicts),
    ['not stored', ['', 'never_seen']] as const,
  ]) {
    for (const reason of reasons) {
      for (const { headers, body } of replies) {
        const reply = { headers, body: [body.join('').replace(`"${usual}"`, `"${reason}"`)] }
        expect(verdictOf(wire.request('Hi'), reply), reason).toBe(verdict)
      }
    }
  }
})

const candidate = (index: number, finishReason?: string) => ({
  candidates: [{ index, content: { parts: [{ text: 'a' }] }, finishReason }],
})
const choice = (index: number) => ({ choices: [{ index, text: 'a', finish_reason: 'stop' }] })
const done = events(candidate(0, 'STOP'))
const response = (status: string, members = {}) => ({ status, output: [], ...members })
const [toGemini, toResponses] = [gemini.request('Hi'), openaiResponses.request('Hi')]
const twoCandidates = gemini.request('Hi', { extra: { generationConfig: { candidateCount: 2 } } })
const twoPrompts = { path: '/v1/completions', body: { prompt: ['a', 'b'] } }

test.each<[string, string, Call, Sample['reply']]>([
  ['a blocked prompt', 'refusal', toGemini, json({ promptFeedback: { blockReason: 'SAFETY' } })],
  [
    'STOP with no parts',
    'not stored',
    toGemini,
    json({ candidates: [{ content: {}, finishReason: 'STOP' }] }),
  ],
  [
    'STOP in a chunk of its own',
    'stored',
    toGemini,
    events(candidate(0), { candidates: [{ finishReason: 'STOP' }] }),
  ],
  [
    'a bare error after the last event',
    'not stored',
    toGemini,
    { ...done, body: [...done.body, '{\n "error": {"code": 503}\n}\n'] },
  ],
  [
    'an error inside an array',
    'not stored',
    toGemini,
    json([candidate(0, 'STOP'), { error: { code: 503 } }]),
  ],
  ['an empty array', 'not stored', toGemini, json([])],
  ['one of two candidates', 'not stored', twoCandidates, done],
  ['two of two candidates', 'stored', twoCandidates, events(candidate(1, 'STOP'), candidate(0, 'STOP'))],
  ['one of two prompts', 'not stored', twoPrompts, events(choice(0))],
  ['two of two prompts', 'stored', twoPrompts, events(choice(0), choice(1))],
  [
    'one of two images',
    'not stored',
    { path: '/v1/images/generations', body: { n: 2 } },
    events({ type: 'image_generation.completed' }),
  ],
  ['a queued response', 'not stored', toResponses, json(response('queued'))],
  ['a cancelled response', 'not stored', toResponses, json(response('cancelled'))],
  [
    'a failed response',
    'not stored',
    toResponses,
    events({ type: 'response.failed', response: response('failed') }),
  ],
  [
    'a completed event with a failure in it',
    'not stored',
    toResponses,
    events({ type: 'response.completed', response: response('failed') }),
  ],
  [
    'an unnamed error event',
    'not stored',
    toResponses,
    events(
      { type: 'error', message: 'busy' },
      { type: 'response.completed', response: response('completed') },
    ),
  ],
  [
    'an event of an unknown type',
    'stored',
    toResponses,
    events({ type: 'keepalive' }, { type: 'response.completed', response: {} }),
  ],
  ["another service's record of a survey response", 'not stored', toResponses, json({ status: 'completed' })],
])('%s is %s', (_, verdict, call, reply) => {
  expect(verdictOf(call, reply)).toBe(verdict)
})

test('cached tokens count as input, and reasoning as output', () => {
  const usageMetadata = {
    promptTokenCount: 100,
    cachedContentTokenCount: 60,
    candidatesTokenCount: 10,
    thoughtsTokenCount: 15,
  }
  const expected = { cacheRead: 60, reasoning: 15 }
  expect(judge(toGemini, json({ usageMetadata })).usage).toEqual({ input: 100, output: 25, ...expected })
  expect(judge(toResponses, streamReply(openaiResponses)).usage).toEqual({
    input: 120,
    output: 30,
    ...expected,
  })
})
