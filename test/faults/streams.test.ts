import { describe, expect, test } from 'vitest'
import { gate, serve, startProvider, streamReply, wires } from '../support/index.ts'

describe.each(wires)('$name', (wire) => {
  const streamed = wire.request('Name a river', { stream: true })

  test('events reach the client while the provider is still writing', async () => {
    const { headers, body } = streamReply(wire)
    const opening = body.slice(0, 3).join('')
    const seen = gate()
    const provider = await startProvider([{ headers, body: [opening, seen.passed, ...body.slice(3)] }])
    const proxy = await serve({ provider })

    let received = ''
    for await (const chunk of await proxy.open(streamed)) {
      received += chunk
      if (received === opening) seen.release()
    }
    expect(received).toBe(body.join(''))
  })

  test('a hit has the recorded bytes, and an unstreamed request never gets them', async () => {
    const reply = streamReply(wire, {
      thinking: 'The user wants two files.',
      text: 'Writing both.',
      toolCalls: [
        { name: 'write', input: { path: 'a.txt', content: 'line "one"\nline two' } },
        { name: 'write', input: { path: 'b.txt', content: 'back\\slash' } },
      ],
      extra: { vendor_note: { kept: true } },
    })
    const proxy = await serve({ provider: await startProvider([reply]) })
    await proxy.send(streamed)

    const hit = await proxy.send(streamed)
    expect(hit).toMatchObject({ outcome: 'hit', text: reply.body.join(''), headers: reply.headers })

    const plain = await proxy.send(wire.request('Name a river', { stream: false }))
    expect(plain).toMatchObject({ outcome: 'miss', headers: { 'content-type': 'application/json' } })
    expect(() => JSON.parse(plain.text)).not.toThrow()
  })

  test.runIf(wire.streamType === 'text/event-stream')('comments and CRLF line ends survive', async () => {
    const { headers, body } = streamReply(wire)
    const events = body.map((event) => `: keep-alive\n\n${event}`.replace(/\r?\n/g, '\r\n'))
    const proxy = await serve({ provider: await startProvider([{ headers, body: events }]) })

    expect((await proxy.send(streamed)).text).toBe(events.join(''))
    expect(await proxy.send(streamed)).toMatchObject({ outcome: 'hit', text: events.join('') })
  })
})
