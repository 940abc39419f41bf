// A small agent with one tool, on the official OpenAI SDK. It knows nothing about reprise.
import { writeFile } from 'node:fs/promises'
import OpenAI from 'openai'

const openai = new OpenAI()
const text = { type: 'string' }
const tools = [
  {
    type: 'function',
    function: {
      name: 'write_file',
      parameters: { type: 'object', properties: { path: text, content: text } },
    },
  },
]
const messages = [
  { role: 'system', content: `You are a poet. Keep your work in ${process.cwd()}.` },
  { role: 'user', content: process.argv[2] },
]

try {
  for (;;) {
    const reply = await openai.chat.completions.create({ model: 'gpt-4o', messages, tools })
    const { message } = reply.choices[0]
    messages.push(message)
    if (message.content) console.log(`agent: ${message.content}`)
    if (!message.tool_calls) break

    for (const call of message.tool_calls) {
      const { path, content } = JSON.parse(call.function.arguments)
      await writeFile(path, content)
      console.log(`agent: wrote ${path}`)
      messages.push({ role: 'tool', tool_call_id: call.id, content: `Wrote ${path}` })
    }
  }
} catch (error) {
  // Many agents swallow errors like this. A strict run fails all the same.
  console.log(`agent: gave up (${error.code ?? error.message})`)
}
