import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { contentsOf, entryFiles, gate, tempDir } from '../support/index.ts'
import {
  assistant,
  captureStderr,
  chunksOf,
  reasoning,
  startAttempt,
  text,
  toolCall,
  toolResult,
  user,
  withoutUsage,
} from './in-process.ts'
import { llm } from './service/host.mjs'

type Attempt = Awaited<ReturnType<typeof startAttempt>>
let root: string
let stderr: () => string
beforeEach(() => {
  root = tempDir()
  stderr = captureStderr()
})

const failureOf = (chunks: any[]) => chunks.at(-1).reason.failure

/** Writes one file at each of four steps. */
function writer({ messages }: any, workspace: string) {
  const step = messages.filter((message: any) => message.role === 'assistant').length
  const path = join(workspace, `file-${step}.txt`)
  const call = toolCall(`call_${Math.random()}`, { path, content: `${Math.random()}` })
  return chunksOf(step < 4 ? [reasoning(`Next is ${path}.`), call] : [text(`All are in ${workspace}.`)])
}

/** `note` is added to the tool results from the second on, which the third request is the first to hold. */
async function runAgent({ ask, workspace }: Attempt, note = '') {
  const messages = [user('Write the files.')]
  for (let step = 0; ; step++) {
    const answer = assistant(
      await ask(messages, { system: `You work in ${workspace}.`, sessionId: workspace }),
    )
    const call = answer.content.find((block: any) => block.type === 'tool-call')
    if (!call) return answer.content[0]?.text
    const { path, content } = JSON.parse(call.arguments)
    writeFileSync(path, content)
    messages.push(answer, toolResult(call.id, `<path>${path}</path>${step > 0 ? note : ''}`))
  }
}

describe('an agent', () => {
  test('replays strictly in another workspace, under new message ids, and writes its files there', async () => {
    const first = await startAttempt({ root }, { adapter: writer })
    await runAgent(first)
    const written = contentsOf(first.workspace)
    const second = await startAttempt({ root, mode: 'strict' })

    expect(await runAgent(second)).toBe(`All are in ${second.workspace}.`)
    expect(second.requests).toEqual([])
    expect(second.stats()).toEqual({ hits: 5, misses: 0 })
    expect(Object.keys(written)).toHaveLength(4)
    expect(Object.values(contentsOf(second.workspace))).toEqual(Object.values(written))
  })

  test('shares steps one and two with a variant that starts with it and differs from step three', async () => {
    const variants = [
      await startAttempt({ root }, { adapter: writer }),
      await startAttempt({ root }, { adapter: writer }),
    ]
    await Promise.all(variants.map((variant, i) => runAgent(variant, `variant ${i}`)))
    const steps = variants.flatMap(({ requests }) =>
      requests.map(({ messages }) => (messages.length + 1) / 2),
    )
    expect(steps.sort((a, b) => a - b)).toEqual([1, 2, 3, 3, 4, 4, 5, 5])

    for (const [i, variant] of variants.entries()) {
      const rerun = await startAttempt({ root, mode: 'strict' })
      await runAgent(rerun, `variant ${i}`)
      expect(rerun.stats()).toEqual({ hits: 5, misses: 0 })
      expect(Object.values(contentsOf(rerun.workspace))).toEqual(Object.values(contentsOf(variant.workspace)))
    }
  })
})

describe('paths in an answer', () => {
  test('are rebound across deltas and in the whole block, escaped as each place needs', async () => {
    const answer = (home: string) => [text(`See ${home}/notes.`), toolCall('call_1', { path: `${home}/a` })]
    const [before, after] = ['/srv/homes/first', '/srv/homes/the "second" one']
    const first = await startAttempt(
      { root },
      { env: { DSH_HOME: before }, adapter: () => chunksOf(answer(before)) },
    )
    await first.ask(`Home is ${before}`)
    const second = await startAttempt({ root, mode: 'strict' }, { env: { DSH_HOME: after } })
    const chunks = await second.ask(`Home is ${after}`)

    expect(assistant(chunks).content).toEqual(answer(after))
    expect(assistant(chunks.filter((chunk) => chunk.type !== 'block-end')).content).toEqual(answer(after))
  })

  test('stay as they are in signed reasoning, and the next step still hits', async () => {
    const replayState = {
      response: { id: 'response-1' },
      blocks: [
        { type: 'reasoning', thinkingSignature: 'c2lnbmVk' },
        { type: 'tool-call', thoughtSignature: 'eA' },
      ],
    }
    const blocks = (thought: string, path: string) => [
      reasoning(`Look in ${thought}`),
      toolCall('call_1', { path }),
    ]
    async function twoSteps({ ask, workspace }: Attempt) {
      const task = user(`Work in ${workspace}`)
      const chunks = await ask([task])
      await ask([task, assistant(chunks), toolResult('call_1', 'done')])
      return chunks
    }
    const adapter = (_: unknown, workspace: string) => chunksOf(blocks(workspace, workspace), { replayState })
    const first = await startAttempt({ root }, { adapter })
    await twoSteps(first)
    const second = await startAttempt({ root, mode: 'strict' })
    const chunks = await twoSteps(second)

    const expected = blocks(first.workspace, second.workspace)
    expect(assistant(chunks).content).toEqual(expected)
    expect(assistant(chunks.filter((chunk) => chunk.type !== 'block-end')).content).toEqual(expected)
    expect(chunks.at(-1).replayState).toEqual(replayState)
    expect(second.stats()).toEqual({ hits: 2, misses: 0 })
  })
})

describe('the key', () => {
  const signed = (thinkingSignature: string, id: string) => {
    const replayState = { response: { id }, blocks: [{ type: 'reasoning', thinkingSignature }] }
    return [user('Hi'), assistant(chunksOf([reasoning('Hm')], { replayState })), user('Go on')]
  }
  const tools = [{ name: 'a' }, { name: 'b' }]

  test.each([
    ['model', { model: 'model-b' }],
    ['provider', { provider: 'other' }],
    ['system prompt', { system: 'Be brief.' }],
    ['order of tools', { tools: tools.toReversed() }],
    ['temperature', { temperature: 0 }],
    ['purpose', { purpose: 'compaction' }],
    ['unknown member', { seed: 7 }],
    ['signature', { messages: signed('another', 'response-1') }],
  ])('covers the %s', async (_, change) => {
    await (await startAttempt({ root })).ask(signed('one', 'response-1'), { tools })
    const { ask } = await startAttempt({ root, mode: 'strict' })
    expect(failureOf(await ask(signed('one', 'response-1'), { tools, ...change })).code).toBe('CACHE_MISS')
    const unkeyed = { sessionId: 'another', signal: new AbortController().signal }
    expect(failureOf(await ask(signed('one', 'response-2'), { tools, ...unkeyed }))).toBeUndefined()
  })

  test.each([
    ['a short run id', ['1', 'What is 1 + 3?'], ['2', 'What is 2 + 3?']],
    ['part of a word', ['run-0001', 'Open xrun-0001x'], ['run-0002', 'Open xrun-0002x']],
    ['text that looks like a token', ['run-0001', 'Open run-0001'], ['run-0002', 'Open {{reprise:runId}}']],
  ])('does not make two prompts one through %s', async (_, ...attempts) => {
    for (const [id, prompt] of attempts) {
      const attempt = await startAttempt({ root }, { env: { RERUN_RUN_ID: id! } })
      await attempt.ask(prompt!)
      expect(attempt.requests).toHaveLength(1)
    }
  })

  test('follows a message that is changed in place', async () => {
    const { ctx, requests } = await startAttempt({ root, repeats: 'share' })
    const message = Object.freeze({ role: 'user', content: [text('One')], source: { kind: 'user' } })
    for (const content of ['One', 'Two', 'One']) {
      message.content[0]!.text = content
      for await (const _ of ctx.llm.stream({ provider: 'scripted', model: 'model-a', messages: [message] }));
    }
    expect(requests).toHaveLength(2)
  })

  test('covers the config of an adapter that declares no settings, and stores none of it', async () => {
    const root = tempDir()
    const served = async (adapterConfig: object) => {
      const attempt = await startAttempt({ root }, { adapterConfig })
      await attempt.ask('Name a river')
      return attempt.stats().hits === 1
    }
    const config = { url: 'http://user:hunter2@lab', limits: { maxTokens: 5 }, apiKey: 'one' }
    expect(await served(config)).toBe(false)
    expect(await served({ ...config, apiKey: undefined, idleTimeoutMs: 9, client: process.stdout })).toBe(
      true,
    )
    expect(await served({ ...config, url: 'http://elsewhere' })).toBe(false)
    expect(await served({ ...config, limits: { maxTokens: 6 } })).toBe(false)
    for (const more of [
      { modelKey: 'large' },
      { stopToken: 'END' },
      { stop: /END/ },
      { aliases: new Map([['a', 'b']]) },
      { seed: 7n },
      { prompt: 'http://lab/ # Rules' },
      { prompt: 'http://lab/ # Other rules' },
    ])
      expect(await served({ ...config, ...more }), Object.keys(more)[0]).toBe(false)
    expect(JSON.stringify(contentsOf(root))).not.toContain('hunter2')
  })

  test("lets that config name the attempt's own values, and rebinds them in the answer", async () => {
    const attempt = async (RERUN_RUN_ID: string) => {
      const { ask, workspace, stats } = await startAttempt(
        { root },
        {
          env: { RERUN_RUN_ID },
          adapterConfig: (env: any) => ({
            cwd: env.RERUN_WORKSPACE,
            log: { file: join(env.DSH_HOME, 'adapter.log'), tag: `run ${env.RERUN_RUN_ID}` },
          }),
          adapter: (_, own) => chunksOf([text(`I work in ${own}`)]),
        },
      )
      expect(assistant(await ask('Where are you?')).content[0].text).toBe(`I work in ${workspace}`)
      return stats().hits
    }
    expect([await attempt('first-run-1'), await attempt('second-run-2')]).toEqual([0, 1])
  })

  test("sees in that config past the address of an outer run's proxy", async () => {
    const hits = async (url: string) => {
      const outer = { url, command: 'outer-run', inferred: {}, modeFiles: [] }
      const env = { REPRISE_OUTER_RUN: JSON.stringify(outer), REPRISE_UPSTREAM: '*=http://127.0.0.1:9' }
      const attempt = await startAttempt({ root }, { env, adapterConfig: { baseURL: `${url}/openai/v1` } })
      await attempt.ask('Name a river')
      return attempt.stats().hits
    }
    expect([await hits('http://127.0.0.1:1/aa'), await hits('http://127.0.0.1:2/bb')]).toEqual([0, 1])
  })

  test('is shared by repeats unless a sample names another set', async () => {
    const answer = async (config: object, env = {}) =>
      assistant(await (await startAttempt({ root, ...config }, { env })).ask('Pick a number')).content[0].text
    const [shared, second] = [await answer({}), await answer({ sample: 2 })]
    expect(second).not.toBe(shared)
    expect(await answer({})).toBe(shared)
    expect(await answer({}, { REPRISE_SAMPLE: '2' })).toBe(second)
  })
})

describe('a miss', () => {
  test("gives the adapter the host's own request, and the host the adapter's own chunks", async () => {
    const sent = chunksOf([text('abcdefgabcdefg')])
    const { ctx, requests, workspace } = await startAttempt({ root }, { adapter: () => sent })
    const request = llm.deepFreeze({ provider: 'scripted', model: 'model-a', messages: [user(workspace)] })
    const got = []
    for await (const chunk of ctx.llm.stream(request)) got.push(chunk)
    expect(got.map((chunk) => sent.indexOf(chunk))).toEqual([...sent.keys()])
    expect(requests[0].messages).toBe(request.messages)
  })

  const whole = chunksOf([text('Half')])
  const failure = { code: 'SERVER', message: 'Down' }
  const endingIn = (reason: object) => [...whole.slice(0, -1), { type: 'finish', reason }]
  test.each([
    ['an error', endingIn({ kind: 'error', failure })],
    ['an abort', endingIn({ kind: 'aborted', failure })],
    ['an unknown reason', endingIn({ kind: 'paused' })],
    ['no finish', whole.slice(0, -1)],
    ['an open block', whole.filter((chunk) => chunk.type !== 'block-end')],
    ['a chunk after the finish', [...whole, whole[1]]],
    ['no chunks', []],
  ])('with %s is passed on and not recorded, and its retry is', async (_, broken) => {
    const script = [broken, whole]
    const attempt = await startAttempt({ root }, { adapter: () => script.shift()!, checked: false })
    expect(await attempt.ask('Hi')).toEqual(broken)
    expect(entryFiles(root)).toEqual([])
    await attempt.ask('Hi')
    expect(await (await startAttempt({ root, mode: 'strict' })).ask('Hi')).toEqual(withoutUsage(whole))
  })

  test.each([-1, 2, whole.length])(
    "lets a listener's throw after %i chunks reach the caller",
    async (count) => {
      const { ctx, ask } = await startAttempt({ root })
      const error = new Error('From a listener')
      ctx.on('llm/stream', () => {
        if (count < 0) throw error
        return (async function* () {
          yield* whole.slice(0, count)
          throw error
        })()
      })
      await expect(ask('Hi')).rejects.toBe(error)
      expect(entryFiles(root)).toEqual([])
    },
  )

  test('whose consumer stops closes the adapter and records nothing', async () => {
    const [resume, closed] = [gate(), gate()]
    async function* adapter() {
      try {
        yield whole[0]
        await resume.passed
        yield* whole.slice(1)
      } finally {
        closed.release()
      }
    }
    const attempt = await startAttempt({ root }, { adapter })
    for await (const _ of attempt.stream('Hi')) break
    resume.release()
    await closed.passed
    await attempt.dispose()
    expect(entryFiles(root)).toEqual([])
  })

  test('that waits for another attempt ends on an abort, and a stalled one does not hold up the end', async () => {
    async function* adapter() {
      yield whole[0]
      await gate().passed
    }
    const holder = await startAttempt({ root }, { adapter })
    const stalled = holder.stream('Hi')
    await stalled.next()
    const waiter = await startAttempt({ root })
    const stop = new AbortController()
    const waiting = waiter.ask('Hi', { signal: stop.signal })
    setImmediate(() => stop.abort())
    expect(failureOf(await waiting).code).toBe('ABORTED')
    expect(waiter.requests).toEqual([])
    await holder.dispose()
    expect((await stalled.next()).value.reason.kind).toBe('aborted')
  })

  test('is delivered, with a warning, when the store cannot be written', async () => {
    writeFileSync(join(root, 'file'), '')
    const { ask } = await startAttempt({ root: join(root, 'file') }, { adapter: () => whole })
    expect(await ask('Hi')).toEqual(whole)
    expect(stderr()).toContain('NOT STORED')
  })
})

test('a hit ends with an aborted finish once its signal fires', async () => {
  await (await startAttempt({ root })).ask('Hi')
  const stop = new AbortController()
  const seen = []
  for await (const chunk of (await startAttempt({ root })).stream('Hi', { signal: stop.signal })) {
    seen.push(chunk)
    stop.abort()
  }
  expect(seen).toMatchObject([
    { type: 'block-start' },
    { reason: { kind: 'aborted', failure: { code: 'ABORTED' } } },
  ])
})

describe('a strict miss', () => {
  const message =
    /^rerun-llm-cache: strict mode missed on [0-9a-f]{12} \(scripted\/model-a\)\. .*`reprise why`/

  test('is a finish with a code that the host does not retry', async () => {
    const { ask, requests, stats } = await startAttempt({ root, mode: 'strict' })
    const failure = { code: 'CACHE_MISS', message: expect.stringMatching(message) }
    expect(await ask('Hi')).toEqual([{ type: 'finish', reason: { kind: 'error', failure } }])
    expect([requests, stats()]).toEqual([[], { hits: 0, misses: 1 }])
  })

  test('is thrown where the host retries every finish', async () => {
    const { ask } = await startAttempt({ root, mode: 'strict' }, { retryPolicy: { mode: 'always' } })
    await expect(ask('Hi')).rejects.toThrow(message)
  })
})

test.each([
  ['read-write', { hits: 1, misses: 1 }, 2, true],
  ['read', { hits: 1, misses: 1 }, 1, true],
  ['record', { hits: 0, misses: 2 }, 2, false],
  ['off', { hits: 0, misses: 0 }, 1, false],
])('mode %s counts %j in the stats file', async (mode, counts, entries, isServed) => {
  const recorded = assistant(await (await startAttempt({ root })).ask('Old'))
  const statsFile = join(tempDir(), 'not/yet/there.json')
  const { ask, dispose } = await startAttempt({ root, mode, statsFile })
  expect(assistant(await ask('Old')).content[0].text === recorded.content[0].text).toBe(isServed)
  await ask('New')
  await dispose()
  expect(readFileSync(statsFile, 'utf8')).toBe(JSON.stringify(counts))
  expect(entryFiles(root)).toHaveLength(entries)
})

test("the original's entries in root are left alone", async () => {
  const old = join(root, 'ab', 'abcdef.json')
  mkdirSync(join(root, 'ab'))
  writeFileSync(old, '{"v":1,"chunks":[]}')
  await (await startAttempt({ root })).ask('Hi')
  expect(failureOf(await (await startAttempt({ root, mode: 'strict' })).ask('Hi'))).toBeUndefined()
  expect(readFileSync(old, 'utf8')).toBe('{"v":1,"chunks":[]}')
})

test('a bad config is refused at load', async () => {
  await expect(startAttempt({ root, mode: 'strcit' })).rejects.toThrow(/mode must be one of .*\(at mode\)/)
  await expect(startAttempt({ root: 'ftp://cache' })).rejects.toThrow(/ftp:\/\//)
})
