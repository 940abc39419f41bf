import { anthropic } from '@ai-sdk/anthropic'
import { google } from '@ai-sdk/google'
import { openai } from '@ai-sdk/openai'
import { generateText, jsonSchema, stepCountIs, streamText } from 'ai'
import { model, perform, prompt, schema, system, tool, write } from './task.mjs'

globalThis.AI_SDK_LOG_WARNINGS = false

const using = (provider) => async (stream) => {
  const tools = {
    [tool.name]: { description: tool.description, inputSchema: jsonSchema(schema), execute: write },
  }
  const options = { model: provider(model), system, prompt, tools, stopWhen: stepCountIs(3) }
  return (stream ? streamText(options) : await generateText(options)).text
}

await perform({
  chat: using((id) => openai.chat(id)),
  responses: using(openai),
  anthropic: using(anthropic),
  google: using(google),
})
