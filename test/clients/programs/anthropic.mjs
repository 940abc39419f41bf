import Anthropic from '@anthropic-ai/sdk'
import { clientOptions, model, perform, prompt, schema, system, tool, write } from './task.mjs'

async function converse(stream) {
  const api = new Anthropic(clientOptions).messages
  const messages = [{ role: 'user', content: prompt }]
  const body = { model, max_tokens: 1024, system, messages, tools: [{ ...tool, input_schema: schema }] }
  for (;;) {
    const { content } = await (stream ? api.stream(body).finalMessage() : api.create(body))
    const results = content
      .filter(({ type }) => type === 'tool_use')
      .map(({ id, input }) => ({ type: 'tool_result', tool_use_id: id, content: write(input) }))
    if (results.length === 0) return content.at(-1).text
    messages.push({ role: 'assistant', content }, { role: 'user', content: results })
  }
}

await perform({ messages: converse })
