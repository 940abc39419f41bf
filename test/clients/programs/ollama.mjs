import ollama from 'ollama'
import { model, perform, prompt, schema, system, tool, write } from './task.mjs'

async function chat(stream) {
  const messages = [
    { role: 'system', content: system },
    { role: 'user', content: prompt },
  ]
  const tools = [{ type: 'function', function: { ...tool, parameters: schema } }]
  for (;;) {
    const answer = await ollama.chat({ model, messages, tools, stream })
    const reply = { role: 'assistant', content: '', thinking: '', tool_calls: [] }
    for await (const { message } of stream ? answer : [answer]) {
      reply.content += message.content
      reply.thinking += message.thinking ?? ''
      reply.tool_calls.push(...(message.tool_calls ?? []))
    }
    if (reply.tool_calls.length === 0) return reply.content
    messages.push(reply)
    for (const { function: call } of reply.tool_calls) {
      messages.push({ role: 'tool', tool_name: call.name, content: write(call.arguments) })
    }
  }
}

await perform({ chat })
