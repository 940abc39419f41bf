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

export const openaiResponses: Wire = {
  name: 'OpenAI responses',
  streamType: 'text/event-stream',

  request: (turns, { model = 'model-a', system, stream, apiKey = 'test-key', headers, extra } = {}) => ({
    path: '/openai/v1/responses',
    headers: { authorization: `Bearer ${apiKey}`, ...headers },
    body: {
      model,
      ...(system && { instructions: system }),
      input: asTurns(turns).flatMap(inputItems),
      ...(stream !== undefined && { stream }),
      ...extra,
    },
  }),

  serves: (pathname) => pathname.endsWith('/responses'),
  wantsStream: ({ json }) => json?.stream === true,

  plain: response,

  events(answer) {
    const whole = response(answer)
    const opening = { ...whole, status: 'in_progress', incomplete_details: null, output: [], usage: null }
    const events: [string, object][] = [
      ['created', { response: opening }],
      ...outputItems(answer).flatMap(({ item, empty, between }, output_index): [string, object][] => [
        ['output_item.added', { output_index, item: { ...item, ...empty } }],
        ...between.map(([type, members]): [string, object] => [
          type,
          { item_id: item.id, output_index, ...members },
        ]),
        ['output_item.done', { output_index, item }],
      ]),
      [whole.status, { response: whole }],
    ]
    return events.map(([name, members], sequence_number) =>
      sse({ type: `response.${name}`, sequence_number, ...members }, `response.${name}`),
    )
  },

  errorEvent: (message) => sse({ type: 'error', code: 'server_error', message, param: null }, 'error'),

  textOf: (body) =>
    body.startsWith('{')
      ? (JSON.parse(body).output.find((item: any) => item.type === 'message')?.content[0].text ?? '')
      : sseData(body)
          .map((event) => (event.type === 'response.output_text.delta' ? event.delta : ''))
          .join(''),

  errorMessageOf: (body) => JSON.parse(body).error.message,
}

function inputItems(turn: Turn): object[] {
  if (turn.role === 'tool')
    return [{ type: 'function_call_output', call_id: turn.call.id, output: turn.text }]
  const calls = turn.role === 'assistant' ? (turn.toolCalls ?? []) : []
  return [...(turn.text ? [{ role: turn.role, content: turn.text }] : []), ...calls.map(functionCall)]
}

function functionCall({ id, name, input }: ToolCall) {
  return { type: 'function_call', call_id: id, name, arguments: JSON.stringify(input) }
}

function response(answer: WholeAnswer) {
  const { serial, finish, extra, usage } = answer
  const reason = { stop: undefined, length: 'max_output_tokens', refusal: 'content_filter' }[finish]
  return {
    id: `resp_${serial}`,
    object: 'response',
    created_at: 1_700_000_000,
    model: 'model-a',
    status: reason ? 'incomplete' : 'completed',
    error: null,
    incomplete_details: reason ? { reason } : null,
    output: outputItems(answer).map(({ item }) => item),
    usage: {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: Math.floor(usage.input / 2) },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: Math.floor(usage.output / 2) },
      total_tokens: usage.input + usage.output,
    },
    ...extra,
  }
}

interface OutputItem {
  item: { id: string; [member: string]: unknown }
  /** What the item holds in place of its content when it is announced. */
  empty: object
  /** The events that fill it. */
  between: [string, object][]
}

function outputItems({ serial, thinking, signature, text, toolCalls }: WholeAnswer): OutputItem[] {
  const filling = (name: string, at: object, value: string, member = 'text'): [string, object][] => [
    ...fragments(value).map((delta): [string, object] => [`${name}.delta`, { ...at, delta }]),
    [`${name}.done`, { ...at, [member]: value }],
  ]
  const withPart = (
    name: string,
    at: object,
    part: object,
    events: [string, object][],
  ): [string, object][] => [
    [`${name}.added`, { ...at, part: { ...part, text: '' } }],
    ...events,
    [`${name}.done`, { ...at, part }],
  ]
  const [summary, inSummary] = [{ type: 'summary_text', text: thinking }, { summary_index: 0 }]
  const reasoning = {
    item: { id: `rs_${serial}`, type: 'reasoning', summary: [summary], encrypted_content: signature },
    empty: { summary: [] },
    between: withPart(
      'reasoning_summary_part',
      inSummary,
      summary,
      filling('reasoning_summary_text', inSummary, thinking),
    ),
  }
  const [content, inContent] = [{ type: 'output_text', text, annotations: [] }, { content_index: 0 }]
  const message = {
    item: {
      id: `msg_${serial}`,
      type: 'message',
      role: 'assistant',
      status: 'completed',
      content: [content],
    },
    empty: { status: 'in_progress', content: [] },
    between: withPart('content_part', inContent, content, filling('output_text', inContent, text)),
  }
  return [
    ...(thinking ? [reasoning] : []),
    ...(text ? [message] : []),
    ...toolCalls.map((call, index) => ({
      item: { id: `fc_${serial}_${index}`, status: 'completed', ...functionCall(call) },
      empty: { status: 'in_progress', arguments: '' },
      between: filling('function_call_arguments', {}, JSON.stringify(call.input), 'arguments'),
    })),
  ]
}
