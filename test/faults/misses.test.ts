import { describe, expect, test } from 'vitest'
import { openaiChat, runCalls, serve, startProvider, tempDir, wires } from '../support/index.ts'

const strict = ['--mode', 'strict']

describe.each(wires)('$name', (wire) => {
  test("a strict miss is a 400 in the provider's envelope that invites no retry", async () => {
    const provider = await startProvider()
    const proxy = await serve({ provider, args: strict })

    const miss = await proxy.send(wire.request('Status 500: timeout, overloaded'))
    expect(miss).toMatchObject({ status: 400, outcome: 'miss', headers: { 'x-should-retry': 'false' } })
    expect(miss.key).toMatch(/^[0-9a-f]{32,}$/)
    expect(wire.errorMessageOf(miss.text)).toContain('reprise why')
    // Some agents retry, or compact their context, on these words whatever the status.
    expect(miss.text).not.toMatch(
      /429|50[0234]|time.?out|overloaded|rate.?limit|terminated|(server|connection).error|context/i,
    )
    expect((await proxy.send(wire.request('Another', { stream: true }))).text).toBe(miss.text)
    expect(provider.requests).toEqual([])
  })

  test('the report names the nearest entry and both values, though the program swallowed the error', async () => {
    const options = { provider: await startProvider(), cwd: tempDir() }
    const on = (day: string) => wire.request('Plan my day', { system: `Today is ${day}` })
    const recording = await runCalls([wire.request('Something unrelated'), on('3 May')], options)

    const { status, stderr } = await runCalls([on('4 May')], { ...options, args: strict })
    expect(status).toBe(3)
    expect(stderr).toContain(recording.answers[1]!.key!.slice(0, 8))
    expect(stderr).toMatch(/system|instructions|messages\[0\]|input\[0\]/i)
    expect(stderr).toContain('3 May')
    expect(stderr).toContain('4 May')
    expect(stderr).toContain('--clock')
  })
})

test('asking for a third draw where two exist says that the draws ran out', async () => {
  const options = { provider: await startProvider(), cwd: tempDir() }
  const pick = openaiChat.request('Pick a colour')
  await runCalls([pick, pick], options)

  const { status, stderr, answers } = await runCalls([pick, pick, pick], { ...options, args: strict })
  expect([status, ...answers.map((answer) => answer.status)]).toEqual([3, 200, 200, 400])
  expect(JSON.parse(answers[2]!.text).error.code).toBe('reprise_miss')
  expect(stderr).toMatch(/draw/i)
})

test('escape codes in a prompt do not reach the terminal', async () => {
  const options = { provider: await startProvider(), cwd: tempDir() }
  await runCalls([openaiChat.request('The log says \u001b[2J first')], options)

  const { stderr } = await runCalls(
    [openaiChat.request('The log says \u001b]0;title\u0007 \u009b2J second')],
    { ...options, args: strict },
  )
  expect(stderr).toContain('second')
  expect(stderr).not.toMatch(/[\u001b\u0007\u009b]/)
})
