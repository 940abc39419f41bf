import { GoogleGenAI } from '@google/genai'
import { model, perform, prompt, schema, system, tool, write } from './task.mjs'

async function converse(options, stream) {
  const tools = [{ functionDeclarations: [{ ...tool, parametersJsonSchema: schema }] }]
  const chat = new GoogleGenAI(options).chats.create({ model, config: { systemInstruction: system, tools } })
  for (let message = prompt; ; ) {
    const parts = []
    for await (const chunk of stream
      ? await chat.sendMessageStream({ message })
      : [await chat.sendMessage({ message })]) {
      parts.push(...chunk.candidates[0].content.parts)
    }
    message = parts.flatMap(({ functionCall: call }) =>
      call
        ? { functionResponse: { id: call.id, name: call.name, response: { output: write(call.args) } } }
        : [],
    )
    if (message.length === 0) return parts.map(({ text }) => text).join('')
  }
}

await perform({
  gemini: (stream) => converse({}, stream),
  vertex: (stream) => converse({ vertexai: true, apiKey: process.env.GEMINI_API_KEY }, stream),
})
