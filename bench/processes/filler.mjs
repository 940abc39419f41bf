// Records conversations of `turns` calls, from call number `from` up to `to`, through the library.
// A pipeline step stands in for the provider, so a large store takes no network traffic to build.
import { createReprise } from '../../dist/index.js'
import { bytesOf } from '../lib/check.mjs'
import { question } from '../workloads/conversation.mjs'
import { openaiChat } from '../workloads/dialects/openai-chat.mjs'
import { Random } from '../workloads/random.mjs'

const { store, from, to, turns } = JSON.parse(process.argv[2])
const random = new Random(from + 1)
let reply
const provider = async () => ({
  status: 200,
  headers: { 'content-type': 'application/json' },
  body: bytesOf(openaiChat.whole(reply)),
})
const cache = createReprise({ cache: store, steps: [provider] })

// Making up each text anew would take longer than recording it.
const { prompt } = question(random, 0)
const [texts, results] = [200, 400].map((bytes) => Array.from({ length: 256 }, () => random.text(bytes)))

for (let first = from; first < to; first += turns) {
  const conversation = { ...prompt, task: `${first}. ${prompt.task}`, history: [] }
  for (let turn = 0; turn < turns; turn++) {
    const call = { id: `call_${first}_${turn}`, name: 'read', input: { path: random.id() } }
    reply = { id: `${first}-${turn}`, text: random.pick(texts), call, result: random.pick(results) }
    const response = await cache.fetch(`http://127.0.0.1:9${openaiChat.path(conversation)}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(openaiChat.request(conversation)),
    })
    const body = await response.text()
    if (!response.ok) throw new Error(body)
    conversation.history.push(reply)
  }
}
await cache.close()
