import { fragments } from '../conversation.mjs'
import { dataEvents, dataUrl, joined, json, parseEvents } from './framing.mjs'

const model = 'gpt-4o'
const usage = { prompt_tokens: 250, completion_tokens: 150, total_tokens: 400 }

const toolCall = ({ id, name, input }) => ({
  id,
  type: 'function',
  function: { name, arguments: JSON.stringify(input) },
})

function request({ system, tools, task, image, history, stream }) {
  const turns = history.flatMap(({ text, call, result }) => [
    { role: 'assistant', content: text, tool_calls: [toolCall(call)] },
    { role: 'tool', tool_call_id: call.id, content: result },
  ])
  const declared = tools.map(({ name, description, schema }) => ({
    type: 'function',
    function: { name, description, parameters: schema },
  }))
  const content = image
    ? [
        { type: 'text', text: task },
        { type: 'image_url', image_url: { url: dataUrl(image) } },
      ]
    : task
  return {
    model,
    messages: [{ role: 'system', content: system }, { role: 'user', content }, ...turns],
    ...(tools.length > 0 && { tools: declared }),
    temperature: 0,
    ...(stream && { stream }),
  }
}

const envelope = (id, object) => ({ id: `chatcmpl-${id}`, object, created: 1798761600, model })

function whole({ id, text }) {
  const choice = { index: 0, message: { role: 'assistant', content: text }, finish_reason: 'stop' }
  return json({ ...envelope(id, 'chat.completion'), choices: [choice], usage })
}

/** 150 events, for a reply with a tool call. */
function streamed({ id, text, call, textEvents = 100 }) {
  const chunk = (delta, finish_reason = null) => ({
    ...envelope(id, 'chat.completion.chunk'),
    choices: [{ index: 0, delta, finish_reason }],
  })
  const callChunk = (fields) => chunk({ tool_calls: [{ index: 0, ...fields }] })
  const events = [
    chunk({ role: 'assistant', content: '' }),
    ...fragments(text, textEvents).map((content) => chunk({ content })),
    callChunk({ ...toolCall(call), function: { name: call.name, arguments: '' } }),
    ...fragments(JSON.stringify(call.input), 46).map((part) => callChunk({ function: { arguments: part } })),
    { ...chunk({}, 'tool_calls'), usage },
  ]
  return dataEvents(events, '[DONE]')
}

/** The text and tool call that a client would assemble, however they were cut into events. */
function gist(body) {
  const choices = parseEvents(body).flatMap((event) => event.choices ?? [])
  const parts = choices.map((choice) => choice.message ?? choice.delta)
  const calls = parts.flatMap((part) => part.tool_calls ?? []).map((call) => call.function)
  return JSON.stringify([joined(parts, 'content'), joined(calls, 'name'), joined(calls, 'arguments')])
}

export const openaiChat = {
  route: 'openai',
  path: () => '/v1/chat/completions',
  request,
  whole,
  streamed,
  gist,
}
