import OpenAI, { AzureOpenAI } from 'openai'
import { clientOptions, model, perform, prompt, schema, system, tool, write } from './task.mjs'

async function chat({ chat: { completions } }, stream) {
  const messages = [
    { role: 'system', content: system },
    { role: 'user', content: prompt },
  ]
  const body = { model, messages, tools: [{ type: 'function', function: { ...tool, parameters: schema } }] }
  for (;;) {
    const { choices } = await (stream
      ? completions.stream(body).finalChatCompletion()
      : completions.create(body))
    const [{ message }] = choices
    if (!message.tool_calls) return message.content
    messages.push(message)
    for (const { id, function: call } of message.tool_calls) {
      messages.push({ role: 'tool', tool_call_id: id, content: write(JSON.parse(call.arguments)) })
    }
  }
}

/** With `chained`, a later turn only names the one before it. */
async function respond({ responses }, stream, chained) {
  let body = {
    model,
    instructions: system,
    input: [{ role: 'user', content: prompt }],
    tools: [{ type: 'function', ...tool, parameters: schema }],
  }
  for (;;) {
    const { id, output } = await (stream ? responses.stream(body).finalResponse() : responses.create(body))
    const results = output
      .filter(({ type }) => type === 'function_call')
      .map((call) => ({
        type: 'function_call_output',
        call_id: call.call_id,
        output: write(JSON.parse(call.arguments)),
      }))
    if (results.length === 0) return output.at(-1).content[0].text
    body = {
      ...body,
      ...(chained
        ? { previous_response_id: id, input: results }
        : { input: [...body.input, ...output, ...results] }),
    }
  }
}

await perform({
  chat: (stream) => chat(new OpenAI(clientOptions), stream),
  responses: (stream) => respond(new OpenAI(clientOptions), stream, false),
  'chained responses': (stream) => respond(new OpenAI(clientOptions), stream, true),
  azure: (stream) => chat(new AzureOpenAI({ apiVersion: '2024-10-21' }), stream),
})
