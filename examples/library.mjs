import { randomInt } from 'node:crypto'
import { createReprise, renderReport } from 'llm-reprise'
import OpenAI from 'openai'

const cache = createReprise()
const openai = new OpenAI({ fetch: cache.fetch, apiKey: process.env.OPENAI_API_KEY ?? 'none' })

// Its result goes into the prompt, so unless it is recorded too, no run would repeat.
const temperature = cache.tool('temperature', (_city) => randomInt(-10, 35))

const { value, report } = await cache.run({ name: 'what to wear' }, async () => {
  const celsius = await temperature('Lisbon')
  const { choices } = await openai.chat.completions.create({
    model: 'gpt-4o-mini',
    messages: [{ role: 'user', content: `It is ${celsius} °C in Lisbon. What should I wear?` }],
  })
  return choices[0].message.content
})

console.log(value)
process.stderr.write(renderReport(report))
await cache.close()
