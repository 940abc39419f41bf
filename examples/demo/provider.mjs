// Stands in for a model behind OpenAI's chat API. Like a real one, it is slow and seldom says the same thing twice.
import { randomInt, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { setTimeout } from 'node:timers/promises'

const VERSES = [
  ['Cold morning river', 'Under the stone bridge', 'Snowmelt in the dark', 'A heron stands still'],
  ['the water keeps no records', 'a leaf goes by, then one more', 'the same current, never twice'],
  ['of the rain it was', 'on toward the sea', 'and the reeds lean in', 'nobody steps back'],
]

/** First a tool call that saves a new poem in the agent's directory, then a closing word. */
function nextMessage(messages) {
  if (messages.at(-1).role === 'tool') return { content: 'The haiku is saved.' }
  const [, directory] = /work in (.*)\.$/.exec(messages[0].content)
  const content = VERSES.map((lines) => `${lines[randomInt(lines.length)]}\n`).join('')
  const call = {
    name: 'write_file',
    arguments: JSON.stringify({ path: join(directory, 'haiku.txt'), content }),
  }
  return { content: null, tool_calls: [{ id: `call_${randomUUID()}`, type: 'function', function: call }] }
}

export async function startProvider() {
  const server = createServer(async (request, response) => {
    const { model, messages } = await json(request)
    const message = { role: 'assistant', ...nextMessage(messages) }
    await setTimeout(700)
    response.setHeader('content-type', 'application/json')
    response.end(
      JSON.stringify({
        id: `chatcmpl-${randomUUID()}`,
        object: 'chat.completion',
        model,
        choices: [{ index: 0, message, finish_reason: message.tool_calls ? 'tool_calls' : 'stop' }],
        usage: { prompt_tokens: 90, completion_tokens: 40, total_tokens: 130 },
      }),
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { url: `http://127.0.0.1:${server.address().port}`, stop: () => server.close() }
}
