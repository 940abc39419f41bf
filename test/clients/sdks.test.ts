// Each program uses its SDK's own defaults, and `reprise run` does the rest.
import { expect, test } from 'vitest'
import { attempts, expectNotesTaken, program, startNoteTaker } from './support.ts'

test.each([
  ['openai.mjs', 'chat', '/v1/chat/completions'],
  ['openai.mjs', 'responses', '/v1/responses'],
  ['openai.mjs', 'chained responses', '/v1/responses'],
  ['anthropic.mjs', 'messages', '/v1/messages'],
  ['genai.mjs', 'gemini', '/v1/models/model-a:generateContent'],
  ['genai.mjs', 'vertex', '/publishers/google/models/model-a:generateContent'],
  ['ollama.mjs', 'chat', '/api/chat'],
  ['ai-sdk.mjs', 'chat', '/v1/chat/completions'],
  ['ai-sdk.mjs', 'responses', '/v1/responses'],
  ['ai-sdk.mjs', 'anthropic', '/v1/messages'],
  ['ai-sdk.mjs', 'google', '/v1beta/models/model-a:generateContent'],
  ['langchain.mjs', 'chat', '/v1/chat/completions'],
  ['langchain.mjs', 'responses', '/v1/responses'],
  ['langchain.mjs', 'anthropic', '/v1/messages'],
  ['sdks.py', 'chat', '/v1/chat/completions'],
  ['sdks.py', 'responses', '/v1/responses'],
  ['sdks.py', 'anthropic', '/v1/messages'],
])(
  '%s (%s) records a tool loop, plain and streamed, and replays it elsewhere',
  async (name, variant, path) => {
    const provider = await startNoteTaker()
    const { record, replay } = attempts(provider)

    expectNotesTaken(await record(program(name, variant)))
    expect(provider.requests).toHaveLength(4)
    expect(provider.requests[0]!.path).toContain(path)

    expectNotesTaken(await replay(program(name, variant)))
  },
)

test('AzureOpenAI records and replays at the endpoint that its variable names', async () => {
  const provider = await startNoteTaker()
  const { record, replay } = attempts(provider)
  const env = { AZURE_OPENAI_ENDPOINT: provider.url }

  expectNotesTaken(
    await record(program('openai.mjs', 'azure'), {
      env: { ...env, AZURE_OPENAI_API_KEY: 'azure-recording-0123456789' },
    }),
  )
  expect(provider.requests[0]!.path).toBe(
    '/openai/deployments/model-a/chat/completions?api-version=2024-10-21',
  )

  expectNotesTaken(await replay(program('openai.mjs', 'azure'), { env }))
})
