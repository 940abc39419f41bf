// What a team relies on, whichever server holds its cache.
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { eventually, listed, open } from '../stores/contract.ts'
import {
  contentsOf,
  entryFiles,
  gate,
  openaiChat,
  ROOT,
  reprise,
  runCalls,
  serve,
  start,
  startProvider,
  streamReply,
  tempDir,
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
    expect((await runCalls(ask('Friday'), inside('blue', 'strict'))).stderr).not.toContain('Maundy')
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

  test('every command works on it', async () => {
    const provider = await startProvider([{ text: 'The Danube' }])
    const [cache, local] = [newPlace(), tempDir()]
    const json = async (...args: string[]) => {
      const { status, stdout, stderr } = await reprise([...args, '--json'], { env: { REPRISE_CACHE: cache } })
      expect(status, stderr).toBe(0)
      return stdout
    }
    const sizes = async () => {
      const store = await open(cache)
      return [(await listed(store)).length, (await listed(store, 'shared')).length]
    }
    const chat = (topic: string) =>
      openaiChat.request([
        { role: 'user', text: `Think of a ${topic}` },
        { role: 'assistant', text: 'Done.' },
        { role: 'user', text: 'Name it' },
      ])
    const calls = ['river', 'lake', 'sea'].map(chat)
    const { answers } = await runCalls(calls, { provider, args: ['--cache', local] })
    const [river, lake, sea] = answers.map(({ key }) => key!) as [string, string, string]

    await json('copy', local, cache)
    const copy = tempDir()
    await json('copy', cache, copy)
    const texts = (dir: string) =>
      ['answers', 'shared'].map((shelf) => Object.values(contentsOf(join(dir, shelf))))
    expect(texts(copy)).toEqual(texts(local))
    expect(await json('ls', '--text', 'lake')).toContain(lake)
    expect(await json('show', river.slice(0, 10))).toMatch(/Think of a river[^]*The Danube/)
    expect(JSON.parse(await json('stats'))).toMatchObject({ entries: 3 })
    await json('verify')

    const report = join(tempDir(), 'report.json')
    const strict = ['--cache', cache, '--mode', 'strict']
    await runCalls([chat('rivulet')], { provider, args: strict })
    expect(await json('why')).toMatch(/"removed",\s+"text": "(river|lake|sea)"/)
    await runCalls(calls.slice(0, 1), { provider, args: [...strict, '--report', report] })
    const frozen = tempDir()
    await json('copy', cache, frozen, '--run', report)
    expect(entryFiles(frozen)).toEqual([expect.stringContaining(river)])
    await json('rm', sea)
    expect((await sizes())[0]).toBe(2)
    await json('prune', '--unused', report, '--yes')
    expect(await sizes()).toEqual([1, 1])
    await json('verify')
  })
}
