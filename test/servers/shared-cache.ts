// What a team relies on, whichever server holds its cache.
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { eventually } from '../stores/contract.ts'
import {
  gate,
  openaiChat,
  ROOT,
  reprise,
  runCalls,
  serve,
  start,
  startProvider,
  streamReply,
} from '../support/index.ts'

export function sharedCache(newPlace: () => string, size: { proxies: number; requests: number }) {
  test(`${size.requests} identical requests to ${size.proxies} proxies make one provider call`, async () => {
    const allAreIn = gate()
    const { headers, body } = streamReply(openaiChat, { text: 'The Danube' })
    const provider = await startProvider([{ headers, body: [allAreIn.passed, ...body] }])
    const args = ['--cache', newPlace()]
    const proxies = await Promise.all(Array.from({ length: size.proxies }, () => serve({ provider, args })))
    const call = openaiChat.request('Name a river', { stream: true })
    const sent = Array.from({ length: size.requests }, (_, i) => proxies[i % size.proxies]!.send(call))
    const inFlight = `\nreprise_requests_in_flight ${size.requests / size.proxies}\n`
    for (const proxy of proxies)
      await eventually(async () => (await proxy.send({ path: '/_reprise/metrics' })).text.includes(inFlight))
    allAreIn.release()

    const answers = await Promise.all(sent)
    expect(new Set(answers.map(({ text }) => text))).toEqual(new Set([body.join('')]))
    expect(answers.filter(({ outcome }) => outcome === 'hit')).toHaveLength(size.requests - 1)
    expect(provider.requests).toHaveLength(1)
  })

  test('`reprise run` records and replays on it, and explains a miss within its namespace only', async () => {
    const provider = await startProvider()
    const cache = ['--cache', newPlace()]
    const ask = (day: string) => [openaiChat.request('Plan my day', { system: `Today is ${day}` })]
    const inside = (namespace: string, mode: string) => ({
      provider,
      args: [...cache, '--namespace', namespace, '--mode', mode],
    })
    const recorded = await runCalls(ask('Maundy Thursday'), inside('red', 'read-write'))
    expect(recorded.stderr).toContain('Started a cache at')
    const replayed = await runCalls(ask('Maundy Thursday'), inside('red', 'strict'))
    expect(replayed.answers).toEqual([{ ...recorded.answers[0], outcome: 'hit' }])

    expect((await runCalls(ask('Maundy Thursday'), inside('blue', 'strict'))).status).toBe(3)
    expect((await runCalls(ask('Friday'), inside('red', 'strict'))).stderr).toContain('Maundy')
    expect((await reprise(['why'])).stdout).toContain('Maundy')
    expect((await runCalls(ask('Friday'), inside('blue', 'strict'))).stderr).not.toContain('Maundy')
    expect((await reprise(['why'])).stdout).not.toContain('Maundy')
    expect(provider.requests).toHaveLength(1)
  })

  test('a program that never closes its cache ends by itself, with its answer stored', async () => {
    const provider = await startProvider()
    const { body } = openaiChat.request('Name a river')
    const program = `
      const { createReprise } = await import('${pathToFileURL(join(ROOT, 'dist/index.js')).href}')
      const request = { method: 'POST', body: ${JSON.stringify(JSON.stringify(body))} }
      const response = await createReprise().fetch('${provider.url}/v1/chat/completions', request)
      await response.text()
      console.log(response.headers.get('x-reprise'))`
    const env = { REPRISE_CACHE: newPlace() }
    const run = () => start(process.execPath, ['--input-type=module', '-e', program], { env }).finished
    expect(await run()).toMatchObject({ status: 0, stdout: 'miss\n' })
    expect(await run()).toMatchObject({ status: 0, stdout: 'hit\n' })
  })
}
