import fc from 'fast-check'
import { expect, test } from 'vitest'
import { resolveValues } from '../../src/key/values.ts'
import { assemble } from '../../src/protocols/assemble.ts'
import { bindingsOf, rebind } from '../../src/protocols/rebinding.ts'
import { SEEDED } from '../key/support.ts'
import {
  gemini,
  ollama,
  openaiChat,
  openaiResponses,
  plainReply,
  streamReply,
  type Wire,
  wires,
} from '../support/index.ts'
import { sseData } from '../support/wires/wire.ts'
import { events, json, type Sample, typed } from './samples.ts'
import { keyed, parsed, protocolOf } from './support.ts'

type Reply = Sample['reply']

/** What a hit gives in the workspace `to`, when `reply` was recorded in `from`. */
function replayed(path: string, reply: Reply, from: string, to: string): Reply {
  const protocol = protocolOf({ path })
  const [before, after] = [from, to].map((workspace) =>
    keyed({ path, body: { note: `In ${workspace}` } }, { workspace }),
  )
  const answer = parsed(reply)
  const bindings = bindingsOf(
    protocol,
    answer,
    assemble(protocol, answer.events),
    before!,
    resolveValues({ workspace: from }),
  )!
  const recorded = { content: reply.body.join(''), framing: answer.framing, bindings, isUnedited: () => true }
  return { ...reply, body: [rebind(protocol, recorded, after!, resolveValues({ workspace: to }))] }
}

const partsOf = (path: string, reply: Reply) => assemble(protocolOf({ path }), parsed(reply).events)
const pathOf = (wire: Wire) => wire.request('').path
const workspace = fc.constantFrom('/work/a', '/srv/other dir/é🙂', '/x/"quoted"/y', 'C:\\Users\\me')
const seeded = { ...SEEDED, numRuns: 60 }

test.each(wires)('$name: text and every copy of a tool call are rebound, whole or streamed', (wire) => {
  // The padding moves the paths across the places where the stand-in splits.
  fc.assert(
    fc.property(workspace, workspace, fc.nat(7), fc.boolean(), (from, to, padding, stream) => {
      const pad = ' '.repeat(padding)
      const answerIn = (dir: string) => ({
        text: `${pad}Writing ${dir}/a and ${dir}`,
        toolCalls: ['a', 'b'].map((name) => ({
          id: `call_${name}`,
          name: 'write',
          input: { pad, path: `${dir}/${name}` },
        })),
      })
      const reply = stream
        ? streamReply(wire, answerIn(from))
        : typed('application/json', plainReply(wire, answerIn(from)).body)
      const hit = replayed(pathOf(wire), reply, from, to)
      const { text, toolCalls } = answerIn(to)

      expect(wire.textOf(hit.body.join(''))).toBe(text)
      expect(partsOf(pathOf(wire), hit).slice(1)).toEqual(
        toolCalls.map(({ id, name, input }) => ({
          type: 'tool-call',
          id,
          name,
          arguments: JSON.stringify(input),
        })),
      )
      expect(parsed(hit).events).toHaveLength(parsed(reply).events.length)
      if (from !== to) expect(hit.body.join('')).not.toMatch(new RegExp(/\w{3,}/.exec(from)![0]))
    }),
    seeded,
  )
})

const candidate = (part: object) => ({ candidates: [{ content: { parts: [part] } }] })
const each = (event: (piece: string) => object) => (pieces: string[]) => events(...pieces.map(event))
const lines = (line: (piece: string) => object) => (pieces: string[]) =>
  typed('application/x-ndjson', ...pieces.map((piece) => `${JSON.stringify(line(piece))}\n`))
const deltas = (name: string, at = {}) =>
  each((delta) => ({ type: `response.${name}.delta`, output_index: 0, ...at, delta }))
const [toResponses, toGemini] = [pathOf(openaiResponses), pathOf(gemini)]

test.each<[string, string, (pieces: string[]) => Reply]>([
  ['a completion', '/v1/completions', each((text) => ({ choices: [{ text }] }))],
  [
    "Mistral's reasoning",
    pathOf(openaiChat),
    each((text) => ({ choices: [{ delta: { content: [{ thinking: [{ text }] }] } }] })),
  ],
  ['output text', toResponses, deltas('output_text', { content_index: 0 })],
  ['a refusal', toResponses, deltas('refusal', { content_index: 0 })],
  ["a custom tool's input", toResponses, deltas('custom_tool_call_input')],
  ['a shell command', toResponses, deltas('shell_call_command', { command_index: 1 })],
  ["an interpreter's code", toResponses, deltas('code_interpreter_call_code')],
  ['a transcript', '/v1/audio/transcriptions', each((delta) => ({ type: 'transcript.text.delta', delta }))],
  ["Gemini's text", toGemini, each((text) => candidate({ text }))],
  ["Gemini's thoughts", toGemini, each((text) => candidate({ text, thought: true }))],
  ["Gemini's text in an array", toGemini, (pieces) => json(pieces.map((text) => candidate({ text })))],
  [
    "Vertex's partial arguments",
    toGemini,
    each((stringValue) =>
      candidate({ functionCall: { partialArgs: [{ jsonPath: '$.a', stringValue, willContinue: true }] } }),
    ),
  ],
  ["Ollama's text", pathOf(ollama), lines((content) => ({ message: { content } }))],
  ["Ollama's thinking", pathOf(ollama), lines((thinking) => ({ message: { thinking } }))],
  ["Ollama's generated text", '/api/generate', lines((response) => ({ response }))],
])('%s is rebound wherever it is split', (_, path, replyOf) => {
  const prose = (dir: string) => `See ${dir}/a.txt in\n${dir}`
  fc.assert(
    fc.property(workspace, workspace, fc.array(fc.nat(), { maxLength: 30 }), (from, to, cuts) => {
      const text = prose(from)
      const points = [0, ...cuts.map((cut) => cut % text.length).sort((a, b) => a - b)]
      const reply = replyOf(points.map((start, i) => text.slice(start, points[i + 1])))
      const [part, ...others] = partsOf(path, replayed(path, reply, from, to))
      expect([part!.type === 'tool-call' ? part!.arguments : part!.text, others]).toEqual([prose(to), []])
    }),
    seeded,
  )
})

test('two calls that stream the same argument are rebound apart', () => {
  const streamed = (dir: string) =>
    events(
      ...['a', 'b'].map((name) =>
        candidate({ functionCall: { partialArgs: [{ jsonPath: '$.path', stringValue: `${dir}/${name}` }] } }),
      ),
    )
  expect(replayed(toGemini, streamed('/work/a'), '/work/a', '/srv/b').body).toEqual([
    streamed('/srv/b').body.join(''),
  ])
})

test.each([gemini, ollama])('$name: calls without ids stay apart', (wire) => {
  const toolCalls = [1, 1].map((n) => ({ id: '', name: 'roll', input: { n } }))
  const call = { type: 'tool-call', name: 'roll', arguments: '{"n":1}' }
  expect(partsOf(pathOf(wire), streamReply(wire, { toolCalls }))).toEqual([call, call])
})

test('reasoning items stay as they were, in every event that repeats them', () => {
  const reply = streamReply(openaiResponses, {
    thinking: 'I am in /work/a',
    signature: '/work/a',
    text: 'In /work/a',
  })
  const [before, after] = [reply, replayed(toResponses, reply, '/work/a', '/srv/b')].map(({ body }) =>
    sseData(body.join('')),
  )
  const ofReasoning = (all: any[]) => [
    ...all.filter((event) => event.output_index === 0),
    all.at(-1).response.output[0],
  ]
  expect(ofReasoning(after!)).toEqual(ofReasoning(before!))
  expect(after!.at(-1).response.output[1].content[0].text).toBe('In /srv/b')
})

test.each<[string, string, (sealed: string, open: string) => object]>([
  [
    'Gemini',
    toGemini,
    (sealed, open) =>
      candidate({
        thoughtSignature: sealed,
        inlineData: { data: sealed },
        functionCall: { args: { inlineData: open } },
      }),
  ],
  [
    'Responses',
    toResponses,
    (sealed, open) => ({
      instructions: open,
      output: [
        { type: 'image_generation_call', result: sealed },
        { type: 'compaction', encrypted_content: sealed },
      ],
    }),
  ],
  [
    'images',
    '/v1/images/generations',
    (sealed, open) => ({ data: [{ b64_json: sealed, revised_prompt: open }] }),
  ],
  ['Ollama', '/api/generate', (sealed, open) => ({ image: sealed, response: open })],
])('%s: signatures and base64 that happen to spell the path stay', (_, path, answer) => {
  expect(replayed(path, json(answer('/work/a', '/work/a')), '/work/a', '/srv/b')).toEqual(
    json(answer('/work/a', '/srv/b')),
  )
})
