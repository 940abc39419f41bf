import Anthropic from '@anthropic-ai/sdk'
import OpenAI from 'openai'
import { describe, expect, test } from 'vitest'
import { anthropic, gate, openaiChat, serve, startProvider, streamReply } from '../support/index.ts'

const answer = {
  thinking: 'Two files are needed.',
  text: 'Writing both, naïvely 🙂',
  toolCalls: [
    { id: 'call_one', name: 'write', input: { path: 'a.txt', content: 'line "one"\nline two' } },
    { id: 'call_two', name: 'read', input: { path: 'b.txt' } },
  ],
  extra: { vendor_note: 'kept' },
}
const request = { model: 'model-a', max_tokens: 100, messages: [{ role: 'user' as const, content: 'Go' }] }

const sdks = [
  {
    name: 'openai',
    wire: openaiChat,
    ask: (url: string, stream: boolean, fetch?: typeof globalThis.fetch) => {
      const { completions } = new OpenAI({ baseURL: `${url}/openai/v1`, apiKey: 'test-key', fetch }).chat
      return stream ? completions.stream(request).finalChatCompletion() : completions.create(request)
    },
    assembled: {
      vendor_note: 'kept',
      usage: { prompt_tokens: 120, completion_tokens: 30 },
      choices: [
        {
          finish_reason: 'tool_calls',
          message: {
            content: answer.text,
            tool_calls: answer.toolCalls.map(({ id, name, input }) => ({
              id,
              function: { name, arguments: JSON.stringify(input) },
            })),
          },
        },
      ],
    },
  },
  {
    name: '@anthropic-ai/sdk',
    wire: anthropic,
    ask: (url: string, stream: boolean, fetch?: typeof globalThis.fetch) => {
      const { messages } = new Anthropic({ baseURL: `${url}/anthropic`, apiKey: 'test-key', fetch })
      return stream ? messages.stream(request).finalMessage() : messages.create(request)
    },
    assembled: {
      vendor_note: 'kept',
      usage: { input_tokens: 120, output_tokens: 30 },
      stop_reason: 'tool_use',
      content: [
        { thinking: answer.thinking, signature: expect.stringMatching(/./) },
        { text: answer.text },
        ...answer.toolCalls,
      ],
    },
  },
]

describe.each(sdks)('$name', ({ wire, ask, assembled }) => {
  test.each([false, true])(
    'assembles the same message from a miss and a hit (stream: %s)',
    async (stream) => {
      const provider = await startProvider([answer])
      const recorder = await serve({ provider })
      const live = await ask(recorder.url, stream)
      expect(live).toMatchObject(assembled)

      await provider.stop()
      const replayer = await serve({ provider, cwd: recorder.cwd, args: ['--mode', 'strict'] })
      expect(await ask(replayer.url, stream)).toEqual(live)
    },
  )

  test('throws on a strict miss without retrying', async () => {
    const proxy = await serve({ args: ['--mode', 'strict'] })
    let attempts = 0
    const failure = ask(proxy.url, false, (...args) => {
      attempts++
      return fetch(...args)
    })
    await expect(failure).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining('reprise why'),
    })
    expect(attempts).toBe(1)
  })

  test('throws when the provider cuts a stream', async () => {
    const { headers, body } = streamReply(wire)
    const started = gate()
    const provider = await startProvider([
      { headers, body: [...body.slice(0, 3), started.passed], cut: true },
    ])
    const proxy = await serve({ provider })
    const failure = ask(proxy.url, true, (...args) => fetch(...args).finally(started.release))
    await expect(failure).rejects.toThrow(/terminated|connection/i)
  })
})
