// What write-fixtures.mjs records. The test reads only what that froze.
import { json, samples } from '../protocols/samples.ts'
import { plainReply, streamReply } from '../support/provider.ts'
import { anthropic, openaiChat, wires } from '../support/wires/index.ts'
import type { Turn, Wire } from '../support/wires/wire.ts'

function ask(wire: Wire, turns: string | Turn[], answer = {}, options = {}) {
  const call = wire.request(turns, { stream: true, ...options })
  return { ...call, reply: 'stream' in options ? plainReply(wire, answer) : streamReply(wire, answer) }
}

/** Two steps that name the workspace, with an id that each attempt mints and a member long enough to be shared. */
function agent(wire: Wire, workspace: string) {
  const input = { path: `${workspace}/東京.txt` }
  const call = { id: `call_${workspace.length}_minted`, name: 'read', input }
  const opening: Turn = { role: 'user', text: `Tidy ${workspace}, and leave {{reprise:home}} alone.` }
  const later: Turn[] = [
    opening,
    { role: 'assistant', toolCalls: [call] },
    { role: 'tool', call, text: 'A "line"\n🙂' },
  ]
  const options = {
    system: 'Be brief.',
    extra: { temperature: 0.5, notes: 'Read before you write. '.repeat(100) },
  }
  return [
    ask(wire, [opening], { thinking: 'Hm.', toolCalls: [{ name: 'read', input }] }, options),
    ask(wire, later, { text: `${workspace} is tidy.` }, options),
  ]
}

const listing = (path: string, models: object) => ({ method: 'GET', path, reply: json(models) })

function dshCall(workspace: string) {
  const text = `${workspace} is tidy.`
  const content = [{ type: 'text', text: `Tidy ${workspace}` }]
  const messages = [{ id: `message-${workspace.length}`, role: 'user', content, source: { kind: 'user' } }]
  return {
    request: { provider: 'scripted', model: 'model-a', system: 'Be brief.', messages },
    live: [
      { type: 'block-start', index: 0, blockType: 'text' },
      { type: 'text-delta', index: 0, text: text.slice(0, 4) },
      { type: 'text-delta', index: 0, text: text.slice(4) },
      { type: 'block-end', index: 0, block: { type: 'text', text } },
      { type: 'usage', usage: { inputTokens: 120, outputTokens: 30 } },
      { type: 'finish', reason: { kind: 'stop' } },
    ],
  }
}

/** As OpenAI pads its events. `marks` are white space and text that the packing could take for its own. */
function paddedStream(marks: string) {
  const event = (content, i, finish_reason = null) => {
    const choices = [{ index: 0, delta: { content }, finish_reason }]
    const data = JSON.stringify({ choices, usage: null, obfuscation: 'xyz'.slice(i % 3) })
    return `data: ${i === 2 && marks.includes('\t') ? data.replace('"},', '"\t},') : data}\n\n`
  }
  const words = ['The', ' Nile', ` is${marks}`, ' 長い', ' and', ' wide']
  const body = [...words.map((word, i) => event(word, i)), event('', 0, 'stop'), 'data: [DONE]\n\n']
  const call = openaiChat.request(`Describe the Nile${marks}`, { stream: true })
  return { ...call, reply: { headers: { 'content-type': 'text/event-stream' }, body } }
}

const draws = () =>
  ['Heads', 'Tails', 'Edge'].map((text) => ask(openaiChat, 'Toss a coin', { text }, { stream: false }))

export const sessions = [
  {
    name: 'every endpoint, through the proxy',
    door: 'proxy',
    calls: () => [
      ...samples.map(({ call, reply }) => ({ ...call, reply })),
      listing('/openai/v1/models', { data: [{ id: 'model-a' }] }),
      listing('/gemini/v1beta/models', { models: [{ name: 'models/m' }] }),
      listing('/ollama/api/tags', { models: [{ name: 'model-a' }] }),
      {
        path: '/openai/v1/completions',
        body: { model: 'model-a', prompt: 'A line\n'.repeat(150) },
        reply: json({ choices: [{ index: 0, text: 'The end', finish_reason: 'stop' }] }),
      },
    ],
  },
  {
    name: 'agents under `reprise run`, in another workspace',
    door: 'run',
    calls: (workspace) => wires.flatMap((wire) => agent(wire, workspace)),
  },
  { name: 'draws', door: 'run', calls: draws },
  {
    name: 'a sample, in a namespace',
    door: 'run',
    env: { REPRISE_SAMPLE: 'second-trial', REPRISE_NAMESPACE: 'team' },
    calls: draws,
  },
  {
    name: 'cache.fetch',
    door: 'fetch',
    calls: (workspace) => [
      ask(
        anthropic,
        `List ${workspace}`,
        { text: `${workspace}/a.txt` },
        { headers: { 'anthropic-beta': 'one,two' } },
      ),
    ],
  },
  {
    name: 'llm-reprise/register',
    door: 'register',
    calls: () => [ask(openaiChat, 'Name a sea', { text: 'Baltic' })],
  },
  {
    name: 'cache.tool',
    door: 'tool',
    calls: (workspace) =>
      [1, 2].map((n) => ({
        name: 'search',
        args: [workspace, { limit: 1 }],
        live: [`${workspace}/${n}.txt`],
      })),
  },
  { name: 'the DSH plugin', door: 'dsh', calls: (workspace) => [dshCall(workspace)] },
  {
    name: 'a MAS file',
    door: 'run',
    cache: 'mas.json',
    calls: (workspace) => [...agent(openaiChat, workspace), ...agent(anthropic, workspace), ...draws()],
  },
  {
    name: 'streams with each separator',
    door: 'proxy',
    calls: () => ['', '|', '|\t'].map(paddedStream),
  },
]
