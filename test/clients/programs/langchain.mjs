import { ChatAnthropic } from '@langchain/anthropic'
import { HumanMessage, SystemMessage } from '@langchain/core/messages'
import { tool as defineTool } from '@langchain/core/tools'
import { ChatOpenAI } from '@langchain/openai'
import { model, perform, prompt, schema, system, tool, write } from './task.mjs'

async function converse(llm, stream) {
  const writer = defineTool(write, { ...tool, schema })
  const agent = llm.bindTools([writer])
  const messages = [new SystemMessage(system), new HumanMessage(prompt)]
  for (;;) {
    let reply
    for await (const chunk of stream ? await agent.stream(messages) : [await agent.invoke(messages)]) {
      reply = reply?.concat(chunk) ?? chunk
    }
    if (reply.tool_calls.length === 0) return reply.text
    messages.push(reply)
    for (const call of reply.tool_calls) messages.push(await writer.invoke(call))
  }
}

await perform({
  chat: (stream) => converse(new ChatOpenAI({ model }), stream),
  responses: (stream) => converse(new ChatOpenAI({ model, useResponsesApi: true }), stream),
  anthropic: (stream) => converse(new ChatAnthropic({ model }), stream),
})
