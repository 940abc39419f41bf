import { fragments } from '../conversation.mjs'
import { dataUrl, json, namedEvents } from './framing.mjs'

const model = 'gpt-4o'
const usage = { input_tokens: 250, output_tokens: 150, total_tokens: 400 }
const textPart = (text) => ({ type: 'output_text', text, annotations: [] })

function items({ id, text, call }) {
  const status = 'completed'
  const message = { type: 'message', id: `msg_${id}`, status, role: 'assistant', content: [textPart(text)] }
  if (!call) return [message]
  const invocation = { call_id: call.id, name: call.name, arguments: JSON.stringify(call.input) }
  return [message, { type: 'function_call', id: `fc_${id}`, status, ...invocation }]
}

function request({ system, tools, task, image, history, stream }) {
  const turns = history.flatMap((reply) => [
    ...items(reply),
    { type: 'function_call_output', call_id: reply.call.id, output: reply.result },
  ])
  const declared = tools.map(({ schema, ...tool }) => ({ type: 'function', ...tool, parameters: schema }))
  const content = image
    ? [
        { type: 'input_text', text: task },
        { type: 'input_image', image_url: dataUrl(image) },
      ]
    : task
  return {
    model,
    instructions: system,
    input: [{ role: 'user', content }, ...turns],
    ...(tools.length > 0 && { tools: declared }),
    store: false,
    ...(stream && { stream }),
  }
}

function response(id, status, output) {
  return { id: `resp_${id}`, object: 'response', created_at: 1798761600, status, model, output, usage }
}

const event = (name, fields) => ({ type: `response.${name}`, ...fields })

function streamed(reply) {
  const [message, call] = items(reply)
  const inText = { item_id: message.id, output_index: 0, content_index: 0 }
  const inCall = { item_id: call.id, output_index: 1 }
  const events = [
    event('created', { response: response(reply.id, 'in_progress', []) }),
    event('output_item.added', { output_index: 0, item: { ...message, status: 'in_progress', content: [] } }),
    event('content_part.added', { ...inText, part: textPart('') }),
    ...fragments(reply.text, reply.textEvents ?? 94).map((delta) =>
      event('output_text.delta', { ...inText, delta }),
    ),
    event('output_text.done', { ...inText, text: reply.text }),
    event('content_part.done', { ...inText, part: textPart(reply.text) }),
    event('output_item.done', { output_index: 0, item: message }),
    event('output_item.added', { output_index: 1, item: { ...call, status: 'in_progress', arguments: '' } }),
    ...fragments(call.arguments, 46).map((delta) =>
      event('function_call_arguments.delta', { ...inCall, delta }),
    ),
    event('function_call_arguments.done', { ...inCall, arguments: call.arguments }),
    event('output_item.done', { output_index: 1, item: call }),
    event('completed', { response: response(reply.id, 'completed', [message, call]) }),
  ]
  return namedEvents(events.map((fields, sequence_number) => ({ ...fields, sequence_number })))
}

export const openaiResponses = {
  route: 'openai',
  path: () => '/v1/responses',
  request,
  whole: (reply) => json(response(reply.id, 'completed', items(reply))),
  streamed,
}
