import { asTurns, fragments, type ToolCall, type Turn, type WholeAnswer, type Wire } from './wire.ts'

export const ollama: Wire = {
  name: 'Ollama',
  streamType: 'application/x-ndjson',

  request: (
    turns,
    { model = 'model-a', system, stream = false, apiKey = 'test-key', headers, extra } = {},
  ) => ({
    path: '/ollama/api/chat',
    headers: { authorization: `Bearer ${apiKey}`, ...headers },
    body: {
      model,
      messages: [...(system ? [{ role: 'system', content: system }] : []), ...asTurns(turns).map(message)],
      stream,
      ...extra,
    },
  }),

  serves: (pathname) => pathname.endsWith('/api/chat'),
  wantsStream: ({ json }) => json?.stream !== false,

  plain: (answer) => ({
    ...line(answer, {
      content: answer.text,
      ...(answer.thinking && { thinking: answer.thinking }),
      ...(answer.toolCalls.length > 0 && { tool_calls: answer.toolCalls.map(toolCall) }),
    }),
    ...ending(answer),
  }),

  events: (answer) =>
    [
      ...fragments(answer.thinking).map((thinking) => line(answer, { thinking })),
      ...fragments(answer.text).map((content) => line(answer, { content })),
      ...answer.toolCalls.map((call) => line(answer, { tool_calls: [toolCall(call)] })),
      { ...line(answer, {}), ...ending(answer) },
    ].map((each) => `${JSON.stringify(each)}\n`),

  errorEvent: (error) => `${JSON.stringify({ error })}\n`,

  textOf: (body) =>
    body
      .trim()
      .split('\n')
      .map((each) => JSON.parse(each).message.content)
      .join(''),

  errorMessageOf: (body) => JSON.parse(body).error,
}

function message(turn: Turn) {
  if (turn.role === 'tool')
    return { role: 'tool', tool_name: turn.call.name, tool_call_id: turn.call.id, content: turn.text }
  const calls = turn.role === 'assistant' && turn.toolCalls?.map(toolCall)
  return { role: turn.role, content: turn.text ?? '', ...(calls && { tool_calls: calls }) }
}

function toolCall({ id, name, input }: ToolCall) {
  return { ...(id && { id }), function: { name, arguments: input } }
}

function line({ serial, extra }: WholeAnswer, members: object) {
  const created_at = new Date(1_700_000_000_000 + serial).toISOString()
  return {
    model: 'model-a',
    created_at,
    message: { role: 'assistant', content: '', ...members },
    done: false,
    ...extra,
  }
}

/** Ollama has no content filter. */
function ending({ finish, usage }: WholeAnswer) {
  const done_reason = finish === 'length' ? 'length' : 'stop'
  return {
    done: true,
    done_reason,
    total_duration: 5000,
    prompt_eval_count: usage.input,
    eval_count: usage.output,
  }
}
