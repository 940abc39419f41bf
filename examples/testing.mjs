import assert from 'node:assert/strict'
import * as runner from 'node:test'
import { useReprise } from 'llm-reprise/testing'
import OpenAI from 'openai'

// In Vitest give it the module `vitest`, and in Jest `globalThis`.
const cache = useReprise(runner)

await runner.test('suggests a name for a file in a directory that differs on every run', async () => {
  const { choices } = await new OpenAI().chat.completions.create({
    model: 'gpt-4o-mini',
    messages: [{ role: 'user', content: `Suggest a name for my notes in ${cache.tempDir()}.` }],
  })
  assert.ok(choices[0].message.content)
})
