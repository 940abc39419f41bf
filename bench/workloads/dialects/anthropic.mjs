import { fragments } from '../conversation.mjs'
import { joined, json, namedEvents, parseEvents } from './framing.mjs'

const model = 'claude-sonnet-4-5'
const usage = { input_tokens: 250, output_tokens: 150 }
const textBlock = (text) => ({ type: 'text', text })

function request({ system, tools, task, image, history, stream }) {
  const turns = history.flatMap(({ text, call, result }) => [
    { role: 'assistant', content: [textBlock(text), { type: 'tool_use', ...call }] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: call.id, content: result }] },
  ])
  const declared = tools.map(({ name, description, schema }) => ({ name, description, input_schema: schema }))
  const shown = image
    ? [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: image } }]
    : []
  return {
    model,
    max_tokens: 4096,
    system,
    messages: [{ role: 'user', content: [textBlock(task), ...shown] }, ...turns],
    ...(tools.length > 0 && { tools: declared }),
    ...(stream && { stream }),
  }
}

function message(id, content, stop_reason) {
  return { id: `msg_${id}`, type: 'message', role: 'assistant', model, content, stop_reason, usage }
}

const block = (index, content_block, deltas) => [
  { type: 'content_block_start', index, content_block },
  ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
  { type: 'content_block_stop', index },
]

function streamed({ id, text, call, textEvents = 97 }) {
  const words = fragments(text, textEvents).map((part) => ({ type: 'text_delta', text: part }))
  const input = fragments(JSON.stringify(call.input), 46)
  const inputDeltas = input.map((partial_json) => ({ type: 'input_json_delta', partial_json }))
  return namedEvents([
    { type: 'message_start', message: message(id, [], null) },
    ...block(0, textBlock(''), words),
    ...block(1, { type: 'tool_use', ...call, input: {} }, inputDeltas),
    { type: 'message_delta', delta: { stop_reason: 'tool_use', stop_sequence: null }, usage },
    { type: 'message_stop' },
  ])
}

function gist(body) {
  const parts = parseEvents(body).flatMap(
    (event) => event.content ?? event.content_block ?? event.delta ?? [],
  )
  return JSON.stringify(['text', 'name', 'partial_json'].map((field) => joined(parts, field)))
}

export const anthropic = {
  route: 'anthropic',
  path: () => '/v1/messages',
  headers: { 'anthropic-version': '2023-06-01' },
  request,
  whole: ({ id, text }) => json(message(id, [textBlock(text)], 'end_turn')),
  streamed,
  gist,
}

export const anthropicCount = {
  route: anthropic.route,
  path: () => '/v1/messages/count_tokens',
  headers: anthropic.headers,
  request: (prompt) => ({ ...request(prompt), max_tokens: undefined }),
  whole: ({ number }) => json({ input_tokens: 250 + number }),
}
