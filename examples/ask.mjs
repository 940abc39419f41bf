// Knows nothing of reprise. Start it with `reprise run --` or `node --import llm-reprise/register`.
import OpenAI from 'openai'

const { choices } = await new OpenAI().chat.completions.create({
  model: 'gpt-4o-mini',
  messages: [{ role: 'user', content: 'Name a river.' }],
})
console.log(choices[0].message.content)
