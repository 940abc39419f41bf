import {
  asTurns,
  fragments,
  interleave,
  sse,
  sseData,
  type ToolCall,
  type Turn,
  type WholeAnswer,
  type Wire,
} from './wire.ts'

export const openaiChat: Wire = {
  name: 'OpenAI chat',
  streamType: 'text/event-stream',

  request: (turns, { model = 'model-a', system, stream, apiKey = 'test-key', headers, extra } = {}) => ({
    path: '/openai/v1/chat/completions',
    headers: { authorization: `Bearer ${apiKey}`, ...headers },
    body: {
      model,
      messages: [...(system ? [{ role: 'system', content: system }] : []), ...asTurns(turns).map(message)],
      ...(stream !== undefined && { stream }),
      ...extra,
    },
  }),

  serves: (pathname) => pathname.endsWith('/chat/completions'),
  wantsStream: ({ json }) => json?.stream === true,

  plain: (answer) => ({
    ...envelope(answer, 'chat.completion'),
    choices: [
      {
        index: 0,
        message: {
          role: 'assistant',
          content: answer.text || null,
          ...(answer.thinking && { reasoning_content: answer.thinking }),
          ...(answer.toolCalls.length > 0 && { tool_calls: answer.toolCalls.map(toolCall) }),
        },
        finish_reason: finishReason(answer),
      },
    ],
    usage: usage(answer),
  }),

  events(answer) {
    const chunk = (members: object) => sse({ ...envelope(answer, 'chat.completion.chunk'), ...members })
    const delta = (delta: object, finish_reason: string | null = null) =>
      chunk({ choices: [{ index: 0, delta, finish_reason }] })
    const toolDeltas = answer.toolCalls.map(({ id, name, input }, index) => [
      { index, id, type: 'function', function: { name, arguments: '' } },
      ...fragments(JSON.stringify(input)).map((piece) => ({ index, function: { arguments: piece } })),
    ])
    return [
      delta({ role: 'assistant', content: '' }),
      ...fragments(answer.thinking).map((piece) => delta({ reasoning_content: piece })),
      ...fragments(answer.text).map((piece) => delta({ content: piece })),
      ...interleave<object>(toolDeltas).map((piece) => delta({ tool_calls: [piece] })),
      delta({}, finishReason(answer)),
      chunk({ choices: [], usage: usage(answer) }),
      'data: [DONE]\n\n',
    ]
  },

  errorEvent: (message) => sse({ error: { type: 'server_error', message } }),

  textOf: (body) =>
    body.startsWith('{')
      ? (JSON.parse(body).choices[0].message.content ?? '')
      : sseData(body)
          .map((chunk) => chunk.choices[0]?.delta.content ?? '')
          .join(''),

  errorMessageOf: (body) => JSON.parse(body).error.message,
}

function message(turn: Turn) {
  if (turn.role === 'tool') return { role: 'tool', tool_call_id: turn.call.id, content: turn.text }
  const calls = turn.role === 'assistant' && turn.toolCalls?.map(toolCall)
  return { role: turn.role, content: turn.text ?? null, ...(calls && { tool_calls: calls }) }
}

function toolCall({ id, name, input }: ToolCall) {
  return { id, type: 'function', function: { name, arguments: JSON.stringify(input) } }
}

function envelope({ serial, extra }: WholeAnswer, object: string) {
  return { id: `chatcmpl-${serial}`, object, created: 1_700_000_000, model: 'model-a', ...extra }
}

function finishReason({ finish, toolCalls }: WholeAnswer) {
  return { stop: toolCalls.length > 0 ? 'tool_calls' : 'stop', length: 'length', refusal: 'content_filter' }[
    finish
  ]
}

function usage({ usage: { input, output } }: WholeAnswer) {
  return { prompt_tokens: input, completion_tokens: output, total_tokens: input + output }
}
