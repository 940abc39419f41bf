import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import {
  contentsOf,
  entryFiles,
  gate,
  openaiChat,
  plainReply,
  runCalls,
  serve,
  startProvider,
  streamReply,
  tempDir,
  wires,
} from '../support/index.ts'

describe.each(wires)('$name', (wire) => {
  const plain = wire.request('Name a river', { stream: false })
  const streamed = wire.request('Name a river', { stream: true })

  test('failures are passed on as sent, and only the good answer is stored', async () => {
    const failures = [
      { status: 429, headers: { 'retry-after': '7' }, body: '{"error":{"message":"slow down"}}' },
      { status: 500, body: '{"error":{"message":"broken"}}' },
      { status: 200, body: '{"error":{"message":"busy"}}' },
      { status: 200, headers: { 'content-type': 'text/html' }, body: '<html>Please sign in</html>' },
      { status: 200, body: '' },
      { status: 200, body: '{}' },
      { status: 200, body: plainReply(wire).body.slice(0, -20) },
    ]
    const provider = await startProvider(failures)
    const proxy = await serve({ provider })

    for (const { status, headers = {}, body } of failures) {
      expect(await proxy.send(plain)).toMatchObject({ status, headers, text: body })
      expect(entryFiles(proxy.cache)).toEqual([])
    }
    const good = await proxy.send(plain)
    expect(await proxy.send(plain)).toMatchObject({ outcome: 'hit', text: good.text })
    expect(provider.requests).toHaveLength(failures.length + 1)
  })

  test('a failure in record mode leaves the older answer intact', async () => {
    const whole = streamReply(wire)
    const provider = await startProvider([
      whole,
      { status: 500, body: '{}' },
      { ...whole, body: whole.body.slice(0, 3) },
    ])
    const recorder = await serve({ provider })
    await recorder.send(streamed)
    const before = contentsOf(recorder.cache)

    const refresher = await serve({ provider, cwd: recorder.cwd, args: ['--mode', 'record'] })
    expect((await refresher.send(streamed)).status).toBe(500)
    await refresher.send(streamed)
    await refresher.stop()

    expect(provider.requests).toHaveLength(3)
    expect(contentsOf(recorder.cache)).toEqual(before)
  })

  test('a refusal is kept in a run, where a retry draws again, and not outside one', async (context) => {
    const refusal = { text: 'No.', finish: 'refusal' } as const
    const hasRefusals = /content_filter|refusal|SAFETY/.test(plainReply(wire, refusal).body)
    context.skip(!hasRefusals, 'this format cannot express a refusal')

    const provider = await startProvider([refusal, refusal, { text: 'Danube' }])
    const proxy = await serve({ provider })
    await proxy.send(plain)
    expect(entryFiles(proxy.cache)).toEqual([])

    const cwd = tempDir()
    await runCalls([plain, plain], { provider, cwd })
    const replay = await runCalls([plain, plain], { provider, cwd, args: ['--mode', 'strict'] })
    expect(replay.answers.map(({ text }) => wire.textOf(text))).toEqual(['No.', 'Danube'])
  })

  test('a stream that is reset reaches the client as a broken connection', async () => {
    const { headers, body } = streamReply(wire)
    const started = gate()
    const provider = await startProvider([
      { headers, body: [...body.slice(0, 3), started.passed], cut: true },
    ])
    const proxy = await serve({ provider })

    const response = await proxy.open(streamed)
    started.release()
    await expect(response.toArray()).rejects.toThrow(/aborted/)
    expect(entryFiles(proxy.cache)).toEqual([])
    expect((await proxy.send(streamed)).outcome).toBe('miss')
  })

  test('a stream that ends early or holds an error is passed on unchanged and not stored', async () => {
    const { headers, body } = streamReply(wire)
    const opening = body.slice(0, 3)
    const broken = [
      opening,
      [...opening, body[3]!.slice(0, 20)],
      [...opening, wire.errorEvent('overloaded')],
      [...opening, wire.errorEvent('overloaded'), ...body.slice(3)],
    ]
    const provider = await startProvider(broken.map((events) => ({ headers, body: events })))
    const proxy = await serve({ provider })

    for (const events of broken) {
      expect((await proxy.send(streamed)).text).toBe(events.join(''))
      expect(entryFiles(proxy.cache)).toEqual([])
    }
  })

  test('an answer is safe once the client has the last event, even if both then vanish', async () => {
    const reply = streamReply(wire)
    const provider = await startProvider([reply])
    const proxy = await serve({ provider })

    let received = ''
    for await (const chunk of await proxy.open(streamed)) {
      received += chunk
      if (received === reply.body.join('')) break
    }
    await proxy.kill()

    const replayer = await serve({ provider, cwd: proxy.cwd, args: ['--mode', 'strict'] })
    expect(await replayer.send(streamed)).toMatchObject({ outcome: 'hit', text: received })
  })

  test('an answer that stopped at the token limit is stored', async () => {
    const proxy = await serve({ provider: await startProvider(() => ({ finish: 'length' })) })
    for (const call of [plain, streamed]) {
      const { text } = await proxy.send(call)
      expect(await proxy.send(call)).toMatchObject({ outcome: 'hit', text })
    }
  })

  test('a client that hangs up mid-stream ends the provider call and leaves no entry', async () => {
    const { headers, body } = streamReply(wire)
    const provider = await startProvider([{ headers, body: [...body.slice(0, 3), gate().passed] }])
    const proxy = await serve({ provider })

    const response = await proxy.open(streamed)
    response.destroy()
    await provider.requests[0]!.closed

    expect(entryFiles(proxy.cache)).toEqual([])
    expect(await proxy.send(streamed)).toMatchObject({ status: 200, outcome: 'miss' })
  })
})

test('an answer that lacks only its usage when the client hangs up is finished and stored', async () => {
  const { headers, body } = streamReply(openaiChat)
  const hungUp = gate()
  const provider = await startProvider([
    { headers, body: [body.slice(0, -2).join(''), hungUp.passed, ...body.slice(-2)] },
  ])
  const proxy = await serve({ provider })
  const call = openaiChat.request('Name a river', { stream: true })

  const response = await proxy.open(call)
  await once(response, 'data')
  response.destroy()
  await proxy.send(openaiChat.request('By now the proxy has seen the hang-up'))
  hungUp.release()
  expect(await proxy.send(call)).toMatchObject({ outcome: 'hit', text: body.join('') })
})

test('a provider that leaves the connection open after the last event holds nothing up', async () => {
  const { headers, body } = streamReply(openaiChat)
  const proxy = await serve({ provider: await startProvider([{ headers, body: [...body, gate().passed] }]) })

  for (const outcome of ['miss', 'hit']) {
    expect(await proxy.send(openaiChat.request('Name a river', { stream: true }))).toMatchObject({
      outcome,
      text: body.join(''),
    })
  }
})
