import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import {
  anthropic,
  type Call,
  contentsOf,
  entryFiles,
  gemini,
  ollama,
  openaiChat,
  type Reply,
  runCalls,
  serve,
  startProvider,
  tempDir,
} from '../support/index.ts'
import { bytesOf, json, samples, typed, withMembers } from './samples.ts'

/** A proxy whose provider gives whatever `next.reply` is. */
async function scripted() {
  const next: { reply?: Reply } = {}
  const provider = await startProvider(() => next.reply)
  return { next, provider, proxy: await serve({ provider }) }
}

test('every endpoint is recorded, and replayed byte for byte with the provider gone', async () => {
  const { next, provider, proxy } = await scripted()
  for (const { name, call, reply } of samples) {
    next.reply = reply
    expect(await proxy.send(call), name).toMatchObject({ outcome: 'miss', bytes: bytesOf(reply.body) })
  }
  const stored = entryFiles(proxy.cache).map(
    (file): string => JSON.parse(readFileSync(file, 'utf8')).protocol,
  )
  expect(stored.sort()).toEqual(samples.map(({ protocol }) => protocol).sort())

  await provider.stop()
  const strict = await serve({ provider, cwd: proxy.cwd, args: ['--mode', 'strict'] })
  for (const { name, call, reply, wire, excluded = {} } of samples) {
    const hit = { outcome: 'hit', headers: reply.headers, bytes: bytesOf(reply.body) }
    expect(await strict.send(call), name).toMatchObject(hit)
    expect(await strict.send(withMembers(call, excluded)), name).toMatchObject(hit)

    const miss = await strict.send(withMembers(call, { vendor_knob: 7 }))
    expect([miss.status, wire.errorMessageOf(miss.text)], name).toEqual([
      400,
      expect.stringContaining('reprise why'),
    ])
  }
})

test('no endpoint stores a failure', async () => {
  const { next, proxy } = await scripted()
  for (const { name, call, reply } of samples) {
    const whole = bytesOf(reply.body)
    const failures = [
      { ...reply, status: 500 },
      { ...reply, body: [] },
      json({}),
      json({ error: { message: 'busy' } }),
      typed('text/plain', '{"error":"busy"}'),
      typed('text/html', '<html>Please sign in</html>'),
    ]
    // Raw audio and text have no ending of their own.
    if (!/^(audio|text\/plain)/.test(reply.headers['content-type']!)) {
      failures.push({ ...reply, body: [whole.subarray(0, whole.length >> 1)] })
    }
    for (const failure of failures) {
      next.reply = failure
      expect((await proxy.send(call)).bytes, name).toEqual(bytesOf(failure.body))
    }
    next.reply = { ...reply, body: [whole.subarray(0, -5)], cut: true }
    await expect(proxy.send(call), name).rejects.toThrow(/aborted|hang up/)
    expect(entryFiles(proxy.cache), name).toEqual([])
  }
})

test('no endpoint stores the credentials that it was called with', async () => {
  const { next, provider, proxy } = await scripted()
  const key = 'sk-marker-0123456789abcdef'
  for (const { call, reply } of samples) {
    next.reply = reply
    const path = `${call.path}${call.path.includes('?') ? '&' : '?'}key=${key}`
    const headers = { ...call.headers, 'api-key': key, 'x-goog-api-key': key }
    await proxy.send({ ...withMembers(call, { note: key }), path, headers })
    expect(provider.requests.at(-1)!.headers['api-key']).toBe(key)
  }
  expect(entryFiles(proxy.cache)).toHaveLength(samples.length)
  expect(JSON.stringify(contentsOf(proxy.cache))).not.toContain(key)
})

test('in a run a repeated generation draws again, and a repeated look-up does not', async () => {
  const chosen = samples.filter(({ call }) => !Buffer.isBuffer(call.body))
  const replies = chosen.flatMap(({ reply, draws }) => (draws ? [reply, reply] : [reply]))
  const { answers } = await runCalls(
    chosen.flatMap(({ call }) => [call, call]),
    { provider: await startProvider(replies) },
  )
  expect(chosen.map(({ name }, i) => [name, answers[2 * i + 1]!.outcome])).toEqual(
    chosen.map(({ name, draws }) => [name, draws ? 'miss' : 'hit']),
  )
})

test('embeddings of the same texts in another order are another request', async () => {
  const vectors = (input: string[]) =>
    json({ data: input.map((text, index) => ({ index, embedding: [text.charCodeAt(0)] })) })
  const proxy = await serve({ provider: await startProvider((request) => vectors(request.json.input)) })
  for (const outcome of ['miss', 'hit']) {
    for (const input of [
      ['oak', 'elm'],
      ['elm', 'oak'],
      ['elm', 'fir', 'oak'],
    ]) {
      const answer = await proxy.send({ path: '/openai/v1/embeddings', body: { model: 'm', input } })
      expect(answer).toMatchObject({ outcome, text: vectors(input).body[0] })
    }
  }
})

test('images given as links are not stored, and the report says what to ask for', async () => {
  const provider = await startProvider([json({ data: [{ url: 'http://127.0.0.1:9/a.png' }] })])
  const cwd = tempDir()
  const { stderr } = await runCalls([{ path: '/openai/v1/images/generations', body: { prompt: 'A' } }], {
    provider,
    cwd,
  })
  expect(entryFiles(`${cwd}/.reprise`)).toEqual([])
  expect(stderr).toContain('b64_json')
})

test('a model listing is fetched every time, and strict mode gives the last one', async () => {
  const listings = [
    { path: '/openai/v1/models', wire: openaiChat, of: (id: string) => ({ data: [{ id }] }) },
    { path: '/openai/v1/models/m', wire: openaiChat, of: (id: string) => ({ id }) },
    { path: '/anthropic/v1/models?limit=5', wire: anthropic, of: (id: string) => ({ data: [{ id }] }) },
    { path: '/gemini/v1beta/models', wire: gemini, of: (name: string) => ({ models: [{ name }] }) },
    { path: '/ollama/api/tags', wire: ollama, of: (name: string) => ({ models: [{ name }] }) },
  ]
  const { next, provider, proxy } = await scripted()
  const strict = await serve({ provider, cwd: proxy.cwd, args: ['--mode', 'strict'] })
  for (const { path, wire, of } of listings) {
    expect(wire.errorMessageOf((await strict.send({ path })).text), path).toContain('reprise why')
    for (const listing of [of('old'), of('new'), { error: 'busy' }]) {
      next.reply = json(listing)
      expect(JSON.parse((await proxy.send({ path })).text), path).toEqual(listing)
    }
    expect(JSON.parse((await strict.send({ path })).text), path).toEqual(of('new'))
  }
})

test('what changes state at the provider always reaches it, and strict mode refuses it', async () => {
  const [responses, messages] = ['openai-responses', 'anthropic-messages'].map(
    (protocol) => samples.find((sample) => sample.protocol === protocol)!,
  )
  const varied = (sample: typeof responses, members: object) => ({
    ...sample!,
    call: withMembers(sample!.call, members),
  })
  const at = (protocol: string, path: string, method?: string) => {
    const sample = samples.find((each) => each.protocol === protocol)!
    return { ...sample, call: { ...sample.call, path, method } satisfies Call }
  }
  const cases = [
    varied(responses, { conversation: 'conv_1' }),
    varied(responses, { conversation: { id: 'conv_1' } }),
    varied(responses, { background: true }),
    varied(responses, { tools: [{ type: 'code_interpreter', container: 'cntr_1' }] }),
    varied(responses, {
      tools: [{ type: 'shell', environment: { type: 'container_reference', container_id: 'c' } }],
    }),
    varied(messages, { container: 'container_1' }),
    varied(messages, { container: { id: 'container_1' } }),
    varied(samples[0], { deferred: true }),
    varied(
      samples.find(({ protocol }) => protocol === 'ollama-generate'),
      { prompt: '', keep_alive: 0 },
    ),
    at('anthropic-messages', '/openai/v1/threads/thread_1/messages'),
    at('anthropic-messages', '/anthropic/v1/messages/batches'),
    at('anthropic-messages', '/anthropic/v1/oauth/token'),
    at('openai-responses', '/openai/v1/responses/resp_1/cancel'),
    at('openai-responses', '/openai/v1/conversations/conv_1/responses'),
    at('openai-responses', '/openai/v1/responses', 'PUT'),
    at('openai-chat', '/openai/v1/chat/completions/chatcmpl-1'),
    at('openai-chat', '/openai/v1/assistants/a/chat/completions'),
    at('openai-embeddings', '/openai/v1/vector_stores/vs_1/embeddings'),
    at('gemini', '/gemini/v1beta/models/m:batchGenerateContent'),
    at('gemini', '/gemini/v1/cachedContents'),
    at('gemini', '/gemini/upload/v1beta/files'),
    at('gemini-embeddings', '/vertex/v1/publishers/google/models/imagen-4:predict'),
    at('ollama-chat', '/ollama/api/pull'),
  ]
  const { next, provider, proxy } = await scripted()
  const strict = await serve({ provider, cwd: proxy.cwd, args: ['--mode', 'strict'] })
  for (const { call, reply, wire } of cases) {
    const label = JSON.stringify(call)
    next.reply = reply
    expect(await proxy.send(call), label).toMatchObject({ outcome: 'bypass', bytes: bytesOf(reply.body) })
    const { text } = await strict.send(call)
    expect(wire.errorMessageOf(text), label).toContain('never records')
    expect(JSON.parse(text).error.status, label).toBe(wire === gemini ? 'FAILED_PRECONDITION' : undefined)
  }
  expect(provider.requests).toHaveLength(cases.length)
  expect(entryFiles(proxy.cache)).toEqual([])

  const lookAlikes = [
    varied(responses, { conversation: null, background: false, store: true }),
    varied(responses, { tools: [{ type: 'code_interpreter', container: { type: 'auto' } }] }),
    varied(responses, { tools: [{ type: 'function', parameters: { default: { container: 'web' } } }] }),
    varied(messages, { container: { skills: [] } }),
    at('openai-chat', '/openai/agents/helper/v1/chat/completions'),
  ]
  for (const { call, reply } of lookAlikes) {
    next.reply = reply
    await proxy.send(call)
    expect((await strict.send(call)).outcome, JSON.stringify(call)).toBe('hit')
  }
})

test('a request signed for Bedrock is refused by name and reaches nobody', async () => {
  const provider = await startProvider()
  const proxy = await serve({ provider, args: ['--upstream', `bedrock=${provider.url}`] })
  const authorization =
    'AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20270102/us-east-1/bedrock/aws4_request, Signature=00'
  const { status, text } = await proxy.send({
    path: '/bedrock/model/m/converse',
    headers: { authorization },
    body: {},
  })
  expect([status, JSON.parse(text).error.message]).toEqual([
    400,
    expect.stringMatching(/Bedrock.*not supported/),
  ])
  expect(text).not.toContain('AKIDEXAMPLE')
  expect(provider.requests).toEqual([])
})
