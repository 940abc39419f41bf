import {
  asTurns,
  fragments,
  sse,
  sseData,
  type ToolCall,
  type Turn,
  type WholeAnswer,
  type Wire,
} from './wire.ts'

export const anthropic: Wire = {
  name: 'Anthropic messages',
  streamType: 'text/event-stream',

  request: (turns, { model = 'model-a', system, stream, apiKey = 'test-key', headers, extra } = {}) => ({
    path: '/anthropic/v1/messages',
    headers: { 'x-api-key': apiKey, 'anthropic-version': '2023-06-01', ...headers },
    body: {
      model,
      max_tokens: 1024,
      ...(system && { system }),
      messages: asTurns(turns).map(message),
      ...(stream !== undefined && { stream }),
      ...extra,
    },
  }),

  serves: (pathname) => /\/messages$|awPredict$/.test(pathname),
  wantsStream: ({ json }) => json?.stream === true,

  plain: (answer) => ({
    ...envelope(answer),
    content: blocks(answer).map((block) => block.whole),
    stop_reason: stopReason(answer),
    usage: { input_tokens: answer.usage.input, output_tokens: answer.usage.output },
  }),

  events: (answer) => [
    event('message_start', {
      message: { ...envelope(answer), usage: { input_tokens: answer.usage.input, output_tokens: 1 } },
    }),
    ...blocks(answer).flatMap(({ start, deltas }, index) => [
      event('content_block_start', { index, content_block: start }),
      ...deltas.map((delta) => event('content_block_delta', { index, delta })),
      event('content_block_stop', { index }),
    ]),
    event('ping', {}),
    event('message_delta', {
      delta: { stop_reason: stopReason(answer), stop_sequence: null },
      usage: { output_tokens: answer.usage.output },
    }),
    event('message_stop', {}),
  ],

  errorEvent: (message) => event('error', { error: { type: 'overloaded_error', message } }),

  textOf: (body) =>
    (body.startsWith('{') ? JSON.parse(body).content : sseData(body).map((data) => data.delta))
      .map((part: any) => part?.text ?? '')
      .join(''),

  errorMessageOf: (body) => JSON.parse(body).error.message,
}

function message(turn: Turn) {
  if (turn.role === 'user') return { role: 'user', content: turn.text }
  if (turn.role === 'tool') {
    return { role: 'user', content: [{ type: 'tool_result', tool_use_id: turn.call.id, content: turn.text }] }
  }
  const text = turn.text ? [{ type: 'text', text: turn.text }] : []
  return { role: 'assistant', content: [...text, ...(turn.toolCalls ?? []).map(toolUse)] }
}

function toolUse(call: ToolCall) {
  return { type: 'tool_use', ...call }
}

/** Each content block whole, and as the start and deltas that stream it. */
function blocks({ thinking, signature, text, toolCalls }: WholeAnswer) {
  const deltas = (type: string, member: string, value: string): object[] =>
    fragments(value).map((piece) => ({ type, [member]: piece }))
  const thinkingBlock = {
    whole: { type: 'thinking', thinking, signature },
    start: { type: 'thinking', thinking: '', signature: '' },
    deltas: [...deltas('thinking_delta', 'thinking', thinking), { type: 'signature_delta', signature }],
  }
  const textBlock = {
    whole: { type: 'text', text },
    start: { type: 'text', text: '' },
    deltas: deltas('text_delta', 'text', text),
  }
  return [
    ...(thinking ? [thinkingBlock] : []),
    ...(text ? [textBlock] : []),
    ...toolCalls.map((call) => ({
      whole: toolUse(call),
      start: toolUse({ ...call, input: {} }),
      deltas: deltas('input_json_delta', 'partial_json', JSON.stringify(call.input)),
    })),
  ]
}

function event(type: string, members: object) {
  return sse({ type, ...members }, type)
}

function envelope({ serial, extra }: WholeAnswer) {
  const empty = { content: [], stop_reason: null, stop_sequence: null }
  return { id: `msg_${serial}`, type: 'message', role: 'assistant', model: 'model-a', ...empty, ...extra }
}

function stopReason({ finish, toolCalls }: WholeAnswer) {
  return { stop: toolCalls.length > 0 ? 'tool_use' : 'end_turn', length: 'max_tokens', refusal: 'refusal' }[
    finish
  ]
}
