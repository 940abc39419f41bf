// Usage, pace and age, for every endpoint.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import {
  contentsOf,
  entryFiles,
  type Proxy,
  runCalls,
  serve,
  startProvider,
  tempDir,
} from '../support/index.ts'
import { bytesOf, samples } from './samples.ts'

const LATENCY_MS = 300
/** Timers may fire a moment early by another process's clock. */
const AT_LEAST_MS = LATENCY_MS - 10

/** Records every sample at once, from a provider that takes its time. */
async function recordAll() {
  const provider = await startProvider(async ({ headers }) => {
    await sleep(LATENCY_MS)
    return samples[Number(headers['x-sample'])]!.reply
  })
  const recorder = await serve({ provider })
  await sendAll(recorder)
  const reopen = (...args: string[]) => serve({ provider, cwd: recorder.cwd, args })
  return { provider, recorder, reopen }
}

function sendAll(proxy: Proxy) {
  return Promise.all(
    samples.map(async (sample, i) => {
      const started = performance.now()
      const answer = await proxy.send({
        ...sample.call,
        headers: { ...sample.call.headers, 'x-sample': `${i}` },
      })
      return { ...sample, answer, ms: performance.now() - started }
    }),
  )
}

test('a hit keeps its usage, unless --usage zero blanks the counts and nothing else', async () => {
  const { recorder, reopen } = await recordAll()
  const stored = contentsOf(recorder.cache)

  for (const { name, answer, reply } of await sendAll(recorder)) {
    expect(answer, name).toMatchObject({ outcome: 'hit', bytes: bytesOf(reply.body) })
    expect(Number(answer.headers['x-reprise-latency-ms']), name).toBeGreaterThanOrEqual(AT_LEAST_MS)
  }
  for (const { name, answer, reply, usage } of await sendAll(await reopen('--usage', 'zero'))) {
    const recorded = bytesOf(reply.body).toString('latin1')
    const zeroed = recorded.replace(/(?<=(?:tokens|token_?count|eval_count)":)\d+/gi, '0')
    expect(answer.bytes.toString('latin1'), name).toBe(usage ? zeroed : recorded)
    if (usage) expect(zeroed, name).not.toBe(recorded)
  }
  expect(contentsOf(recorder.cache)).toEqual(stored)
})

test('a report keeps what was spent apart from what was saved', async () => {
  const chosen = samples.filter(({ call, usage }) => usage && !Buffer.isBuffer(call.body))
  const provider = await startProvider(chosen.map(({ reply }) => reply))
  const cwd = tempDir()
  const calls = chosen.map(({ call }) => call)
  const args = ['--repeats', 'share', '--usage', 'zero', '--report', 'report.json']
  await runCalls([...calls, ...calls, ...calls], { provider, cwd, args })

  const times = (count: number) => ({
    calls: count * chosen.length,
    inputTokens: count * chosen.reduce((sum, { usage }) => sum + usage!.input, 0),
    outputTokens: count * chosen.reduce((sum, { usage }) => sum + usage!.output, 0),
  })
  const report = JSON.parse(readFileSync(join(cwd, 'report.json'), 'utf8'))
  expect(report).toMatchObject({ spent: times(1), saved: times(2) })
  expect(report.saved.ms).toBe(2 * report.spent.ms)
})

test('a paced hit takes its time and has the same bytes', async () => {
  const { reopen } = await recordAll()
  const proxies = await Promise.all(['recorded', '0.3..0.4'].map((pace) => reopen('--pace', pace)))
  for (const { name, answer, reply, ms } of (await Promise.all(proxies.map(sendAll))).flat()) {
    expect(answer, name).toMatchObject({ outcome: 'hit', bytes: bytesOf(reply.body) })
    expect(ms, name).toBeGreaterThanOrEqual(AT_LEAST_MS)
  }
})

test('an entry older than --max-age is recorded anew, and strict mode refuses it', async () => {
  const { recorder, reopen } = await recordAll()
  const twoDaysAgo = new Date(Date.now() - 48 * 3_600_000).toISOString()
  for (const file of entryFiles(recorder.cache)) {
    writeFileSync(file, readFileSync(file, 'utf8').replace(/(?<="recordedAt": ?")[^"]+/, twoDaysAgo))
  }
  const seen = async (proxy: Proxy) => [
    ...new Set((await sendAll(proxy)).map(({ answer }) => `${answer.status} ${answer.outcome}`)),
  ]

  expect(await seen(await reopen('--max-age', '3d'))).toEqual(['200 hit'])
  expect(await seen(await reopen('--max-age', '1d', '--mode', 'strict'))).toEqual(['400 miss'])
  const refresher = await reopen('--max-age', '1d')
  expect(await seen(refresher)).toEqual(['200 miss'])
  expect(await seen(refresher)).toEqual(['200 hit'])
  expect(entryFiles(recorder.cache)).toHaveLength(samples.length)
})
