import { execSync } from 'node:child_process'
import {
  appendFileSync,
  cpSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import OpenAI from 'openai'
import { describe, expect, test, vi } from 'vitest'
import {
  anthropic,
  contentsOf,
  type Provider,
  reprise,
  runCalls,
  serve,
  startProvider,
  type Turn,
  tempDir,
} from '../support/index.ts'
import { ask, cacheStep, keyOf, pipeline, project, proxyAt, readJson, sha256, textOf } from './support.ts'

const FILE = ['--cache', 'cache.json']
const withFile = (entries: object) => project({ 'cache.json': JSON.stringify(entries, null, 2) })
const serveFile = (cwd: string, provider?: Provider, ...args: string[]) =>
  serve({ cwd, provider, args: [...FILE, ...args] })
const usage = { prompt_tokens: 9, completion_tokens: 4, total_tokens: 13 }
const row = (tool_name: string, tool_arguments: object) => ({ tool_name, tool_arguments })

describe('entries that MAS wrote', () => {
  const sow = ['sow', { seed: 'pea' }]
  const asOpenAi = (name: string) => ({
    id: 'x',
    type: 'function',
    function: { name, arguments: '{"seed":"pea"}' },
  })
  const cases: [string, unknown, string | null, unknown[] | undefined, string, object | undefined][] = [
    ['bare', ' as it is \n', ' as it is \n', undefined, 'stop', undefined],
    [
      'text',
      { next_step: 'STOP', text: 'Größe 🌱', usage, finish_reason: 'length' },
      'Größe 🌱',
      undefined,
      'length',
      usage,
    ],
    ['content', { content: 'older', usage: {}, _preview: 'x' }, 'older', undefined, 'stop', undefined],
    [
      'call',
      { next_step: 'TOOL_CALL', text: '', usage, ...row('sow', { seed: 'pea' }) },
      null,
      [sow],
      'tool_calls',
      usage,
    ],
    [
      'parallel',
      {
        next_step: 'PARALLEL_TOOL_CALLS',
        parallel_tools: [row('sow', { seed: 'pea' }), 7, row(' ', {}), { tool_name: 'rake' }],
      },
      null,
      [sow, ['rake', {}]],
      'tool_calls',
      undefined,
    ],
    ['list', { tool_calls: [asOpenAi('sow'), asOpenAi('sow')] }, null, [sow, sow], 'tool_calls', undefined],
  ]

  test('replay strictly through the OpenAI SDK, plain and streamed, and leave no trace', async () => {
    const cwd = withFile(Object.fromEntries(cases.map(([name, entry]) => [keyOf(name), entry])))
    const proxy = await serveFile(cwd, undefined, '--mode', 'strict')
    const { completions } = new OpenAI({ apiKey: 'none', baseURL: `${proxy.url}/openai/v1` }).chat
    for (const [name, , content, calls, reason, used] of cases) {
      const request = { model: 'any', messages: [{ role: 'user' as const, content: name }] }
      const plain = await completions.create(request)
      const streamed = await completions
        .stream({ ...request, stream_options: { include_usage: true } })
        .finalChatCompletion()
      expect(await completions.create(request)).toEqual(plain)
      for (const { choices, model, usage } of [plain, streamed]) {
        const { message, finish_reason } = choices[0]!
        const seen = message.tool_calls?.map((call: any) => [
          call.function.name,
          JSON.parse(call.function.arguments),
        ])
        expect([model, message.content, seen, finish_reason, usage]).toEqual([
          'any',
          content,
          calls,
          reason,
          used,
        ])
        expect(new Set(message.tool_calls?.map((call) => call.id)).size).toBe(calls?.length ?? 0)
      }
    }
    await proxy.stop()
    expect(readdirSync(cwd).sort()).toEqual(['.git', 'cache.json'])
  })

  test('serve every draw, but no other protocol or sample', async () => {
    const calls = [
      ask('Q'),
      ask('Q'),
      anthropic.request('Q'),
      ask('Q', { headers: { 'x-reprise-sample': 'b' } }),
    ]
    const cwd = withFile({ [keyOf('Q')]: 'A' })
    const { answers } = await runCalls(calls, { cwd, provider: await startProvider(), args: FILE })
    expect(answers.map(({ outcome }) => outcome)).toEqual(['hit', 'hit', 'miss', 'miss'])
    expect(readJson(cwd, 'cache.json')[keyOf('Q')]).toBe('A')
  })

  test('the later key is read first, and only for its own model', async () => {
    const later = sha256('leaf=east\nmodel=model-a\napi_base=http://127.0.0.1:9/v1\n[user]\n  Q')
    const cwd = project({
      'cache.json': JSON.stringify({ [keyOf('Q')]: 'old key', [later]: 'later key' }),
      'east.yaml': proxyAt('http://127.0.0.1:9/v1', {}, 'east'),
      'c.yaml': pipeline(cacheStep()),
    })
    const proxy = await serve({ cwd, args: ['--infra-ref', 'c', '--infra-ref', 'east'] })
    expect(textOf(await proxy.send(ask('Q')))).toBe('later key')
    expect(textOf(await proxy.send(ask('Q', { model: 'other' })))).toBe('old key')
  })

  test('keep their numbers on replay, and their text when the file is rewritten', async () => {
    const entry = `"${keyOf('Q')}": {"next_step": "TOOL_CALL", "tool_name": "t", "tool_arguments": {"9": 1.0, "1": 12345678901234567890}}`
    const cwd = project({ 'cache.json': `\ufeff{\r\n${entry}\r\n}\r\n` })
    const { answers } = await runCalls([ask('Q'), ask('New')], {
      cwd,
      provider: await startProvider(),
      args: FILE,
    })
    expect(JSON.parse(answers[0]!.text).choices[0].message.tool_calls[0].function.arguments).toBe(
      '{"9": 1.0, "1": 12345678901234567890}',
    )
    expect(readFileSync(join(cwd, 'cache.json'), 'utf8')).toContain(entry)
  })

  test('one that is neither text nor an object is a reported miss', async () => {
    const { status, stderr } = await runCalls([ask('Q')], {
      cwd: withFile({ [keyOf('Q')]: 7 }),
      args: [...FILE, '--mode', 'strict'],
    })
    expect([status, stderr]).toEqual([3, expect.stringContaining('neither text nor an object')])
  })
})

describe('entries that we write', () => {
  test("have MAS's fields, and replay the exact answer", async () => {
    const calls = [
      { name: 'sow', input: { seed: 'pea' } },
      { name: 'rake', input: {} },
    ]
    const provider = await startProvider([
      { text: ' naïve \n' },
      { text: 'Sowing.', toolCalls: calls.slice(0, 1) },
      { toolCalls: calls },
    ])
    const requests = [
      ask('text'),
      ask('one', { stream: true }),
      ask('two', { stream: true }),
      anthropic.request('text'),
    ]
    const cwd = project()
    const recorded = await runCalls(requests, { cwd, provider, args: FILE })
    const replayed = await runCalls(requests, { cwd, provider, args: [...FILE, '--mode', 'strict'] })
    expect(replayed.answers.map(({ text }) => text)).toEqual(recorded.answers.map(({ text }) => text))

    const common = {
      usage: { prompt_tokens: 120, completion_tokens: 30, total_tokens: 150 },
      _reprise: expect.anything(),
    }
    const called = { ...common, text: '', finish_reason: 'tool_calls' }
    expect(readJson(cwd, 'cache.json')).toEqual({
      [keyOf('text')]: { ...common, next_step: 'STOP', text: 'naïve', finish_reason: 'stop' },
      [keyOf('one')]: { ...called, next_step: 'TOOL_CALL', ...row('sow', { seed: 'pea' }) },
      [keyOf('two')]: {
        ...called,
        next_step: 'PARALLEL_TOOL_CALLS',
        parallel_tools: [row('sow', { seed: 'pea' }), row('rake', {})],
      },
      [recorded.answers[3]!.key!]: { _reprise: expect.anything() },
    })
    expect(readFileSync(join(cwd, 'cache.json'), 'latin1')).toMatch(/^\{\n {2}"[\n -~]*\n\}$/)
    expect(readdirSync(cwd).sort()).toEqual(['.git', 'cache.json'])
  })

  test('replay a long answer that the file holds in escapes', async () => {
    const provider = await startProvider([{ text: 'naïve 東京 🌱 "\\\n'.repeat(10_000) }])
    const options = { cwd: project(), provider }
    const recorded = await runCalls([ask('Q')], { ...options, args: FILE })
    const replayed = await runCalls([ask('Q')], { ...options, args: [...FILE, '--mode', 'strict'] })
    expect(replayed.answers).toEqual([{ ...recorded.answers[0], outcome: 'hit' }])
  })

  test("never hit for another request that shares MAS's key, and survive a rewrite by MAS", async () => {
    const provider = await startProvider()
    const variants = [
      ask('Q'),
      ask('Q'),
      ask(' Q '),
      ask('Q', { model: 'b' }),
      ask('Q', { extra: { temperature: 1 } }),
      ask('Q', { stream: true }),
    ]
    const cwd = project()
    const recorded = await runCalls(variants, { cwd, provider, args: FILE })
    expect(new Set(recorded.answers.map(textOf)).size).toBe(variants.length)
    expect(Object.keys(readJson(cwd, 'cache.json'))).toEqual([keyOf('Q')])
    writeFileSync(
      join(cwd, 'cache.json'),
      JSON.stringify({ ...readJson(cwd, 'cache.json'), [keyOf('x')]: 'x' }, null, 4),
    )
    const replayed = await runCalls([...variants, ask('Q', { model: 'c' })], {
      cwd,
      provider,
      args: [...FILE, '--mode', 'strict'],
    })
    expect(replayed.answers.slice(0, -1).map(textOf)).toEqual(recorded.answers.map(textOf))
    expect(replayed.answers.at(-1)!.status).toBe(400)
  })

  test("a conversation's turns are stored once, and go with the last entry that needs them", async () => {
    const provider = await startProvider()
    const turns = Array.from(
      { length: 21 },
      (_, i): Turn => ({ role: i % 2 ? 'assistant' : 'user', text: `turn ${i}.` }),
    )
    const cwd = project()
    await runCalls(
      [3, 5, 11, 21].map((length) => ask(turns.slice(0, length))),
      { cwd, provider, args: FILE },
    )
    expect(readFileSync(join(cwd, 'cache.json'), 'utf8').match(/turn 1\./g)).toHaveLength(2)
    writeFileSync(
      join(cwd, 'cache.json'),
      JSON.stringify({ _reprise_shared: readJson(cwd, 'cache.json')._reprise_shared }),
    )
    await runCalls([ask('Q')], { cwd, provider, args: FILE })
    expect(Object.keys(readJson(cwd, 'cache.json'))).toEqual([keyOf('Q')])
  })

  test("an export has MAS's key, with the recorded paths and call ids", async () => {
    const cwd = project()
    const call = { id: 'call_7', name: 'dig', input: {} }
    const turns: Turn[] = [
      { role: 'user', text: `Dig in ${cwd}` },
      { role: 'assistant', toolCalls: [call] },
      { role: 'tool', call, text: 'ok' },
    ]
    await runCalls([ask(turns)], { cwd, provider: await startProvider() })
    await reprise(['copy', '.reprise', 'cache.json'], { cwd })
    expect(readJson(cwd, 'cache.json')).toHaveProperty(
      keyOf(`Dig in ${cwd}\n[assistant tool_calls]\n  id=call_7 name=dig\n[tool call_id=call_7]\n  ok`),
    )
  })

  test('copy exports a store, and rm leaves nothing that could match loosely', async () => {
    const provider = await startProvider([{ text: 'A' }])
    const cwd = project()
    const { answers } = await runCalls([ask('Q'), ask('R')], { cwd, provider })
    expect((await reprise(['copy', '.reprise', 'cache.json'], { cwd })).status).toBe(0)
    expect(readJson(cwd, 'cache.json')[keyOf('Q')].text).toBe('A')
    expect((await reprise(['rm', answers[1]!.key!, ...FILE], { cwd })).status).toBe(0)
    const replayed = await runCalls([ask('Q'), ask('R')], {
      cwd,
      provider,
      args: [...FILE, '--mode', 'strict'],
    })
    expect(replayed.answers.map(({ status }) => status)).toEqual([200, 400])
    expect(Object.keys(readJson(cwd, 'cache.json'))).toEqual([keyOf('Q')])
  })
})

describe('the file', () => {
  test.each([
    ['cut short', `{\n"${keyOf('Q')}": "A",\n"`, 'not valid JSON near line 3'],
    [
      'mistyped',
      `{\n  "${keyOf('Q')}": "A",\n  "${keyOf('R')}": unquoted words here\n}`,
      'not valid JSON near line 3',
    ],
    ['in conflict', '{\n<<<<<<< HEAD\n', 'merge conflict marks near line 2'],
    ['a list', '[]', 'not a JSON object'],
    ['something else', '{"name": "my-package"}', 'none of its members is a cache entry'],
  ])('is an error and stays as it is when it is %s', async (_, text, cause) => {
    const cwd = project({ 'cache.json': text })
    const { status, stderr } = await runCalls([ask('Q')], {
      cwd,
      provider: await startProvider(),
      args: FILE,
    })
    expect([status, stderr]).toEqual([2, expect.stringContaining(cause)])
    expect(readFileSync(join(cwd, 'cache.json'), 'utf8')).toBe(text)
  })

  test('is not overwritten when it breaks during a run', async () => {
    const proxy = await serveFile(project(), await startProvider())
    await proxy.send(ask('Q'))
    writeFileSync(join(proxy.cwd, 'cache.json'), '{"broken')
    expect((await proxy.send(ask('R'))).status).toBe(200)
    expect((await proxy.stop()).stderr).toContain('Cannot read the cache file')
    expect(readFileSync(join(proxy.cwd, 'cache.json'), 'utf8')).toBe('{"broken')
  })

  test('is not rewritten by a write, however many entries it has', async () => {
    const cwd = withFile(
      Object.fromEntries(Array.from({ length: 10_000 }, (_, i) => [keyOf(`${i}`), 'x'.repeat(3000)])),
    )
    const before = statSync(join(cwd, 'cache.json'))
    const proxy = await serveFile(cwd, await startProvider())
    await proxy.send(ask('Q'))
    expect(statSync(join(cwd, 'cache.json'))).toMatchObject({ ino: before.ino, size: before.size })
    expect(statSync(join(cwd, 'cache.json.journal')).size).toBeLessThan(3000)
    await proxy.stop()
    expect(Object.keys(readJson(cwd, 'cache.json'))).toHaveLength(10_001)
  })

  test('gets its new entries when writing pauses, through a link too', async () => {
    const cwd = project({ 'real.json': '' })
    symlinkSync('real.json', join(cwd, 'cache.json'))
    const proxy = await serveFile(cwd, await startProvider())
    await proxy.send(ask('Q'))
    await vi.waitFor(() => expect(readJson(cwd, 'real.json')).toHaveProperty(keyOf('Q')), 30_000)
    expect(lstatSync(join(cwd, 'cache.json')).isSymbolicLink()).toBe(true)
  })

  test('loses nothing to writers that come and go, and they pay once for each entry', async () => {
    const [cwd, provider] = [project(), await startProvider()]
    const questions = (from: number, count: number) =>
      Array.from({ length: count }, (_, i) => ask(`Q${from + i}`))
    const runs = await Promise.all(
      [questions(0, 120), questions(100, 60), questions(0, 10), questions(150, 30)].map((calls) =>
        runCalls(calls, { cwd, provider, args: FILE }),
      ),
    )
    expect(runs.map(({ status }) => status)).toEqual([0, 0, 0, 0])
    expect([Object.keys(readJson(cwd, 'cache.json')).length, provider.requests.length]).toEqual([180, 180])
  })

  test('loses no delivered answer to kill -9, even in the middle of a write', async () => {
    const [cwd, provider] = [withFile({ [keyOf('big')]: 'x'.repeat(30e6) }), await startProvider()]
    const killed = await serveFile(cwd, provider)
    const delivered = await killed.send(ask('Q'))
    await killed.kill()
    appendFileSync(join(cwd, 'cache.json.journal'), '{"put":{"id":"ab')
    const { answers } = await runCalls([ask('Q'), ask('R')], { cwd, provider, args: FILE })
    expect(answers[0]).toMatchObject({ outcome: 'hit', text: delivered.text })
    expect(Object.keys(readJson(cwd, 'cache.json'))).toEqual(['big', 'Q', 'R'].map((q) => keyOf(q)))
    expect(existsSync(join(cwd, 'cache.json.journal'))).toBe(false)
  })

  describe('that MAS saves its own copy over', () => {
    const saved = (cwd: string, question: string) =>
      vi.waitFor(() => expect(readJson(cwd, 'cache.json')).toHaveProperty(keyOf(question)), 30_000)
    const save = (cwd: string, entries: object) =>
      writeFileSync(join(cwd, 'cache.json'), JSON.stringify(entries, null, 2))
    const old = { [keyOf('Old')]: 'café' }

    test("gets our answers back each time, and keeps MAS's", async () => {
      const [cwd, provider] = [withFile(old), await startProvider()]
      const proxy = await serveFile(cwd, provider)
      const talk = ask(['user', 'assistant', 'user'].map((role) => ({ role, text: role }) as Turn))
      const recorded = [await proxy.send(talk), await proxy.send(ask('Q'))]
      await saved(cwd, 'Q')
      save(cwd, { ...old, [keyOf('M')]: 'one' })
      await saved(cwd, 'Q')
      recorded.push(await proxy.send(ask('R')))
      const last = { ...old, [keyOf('M')]: 'one', [keyOf('Q')]: "MAS's Q", [keyOf('R')]: "MAS's R" }
      save(cwd, last)
      await proxy.stop()

      expect(readJson(cwd, 'cache.json')).toMatchObject(last)
      const args = [...FILE, '--mode', 'strict']
      const { answers } = await runCalls([talk, ask('Q'), ask('R')], { cwd, provider, args })
      expect(answers.map(textOf)).toEqual(recorded.map(textOf))
      expect((await reprise(['verify', ...FILE], { cwd })).status).toBe(0)
    })

    test('after our exit loses no answer: the next miss says how to put them back', async () => {
      const cwd = join(tempDir(), "it's $HOME")
      cpSync(withFile(old), cwd, { recursive: true })
      const options = { cwd, provider: await startProvider(), args: FILE }
      const strict = { ...options, args: [...FILE, '--mode', 'strict'] }
      const talk = ask(['user', 'assistant', 'user'].map((role) => ({ role, text: role }) as Turn))
      const recorded = []
      for (const call of [talk, ask('Q')])
        recorded.push(textOf((await runCalls([call], options)).answers[0]!))
      save(cwd, { ...old, [keyOf('M')]: 'one' })
      await reprise(['ls', ...FILE], { cwd })

      // The same bytes come of deleting both and then running MAS.
      const missed = await runCalls([talk, ask('Q')], strict)
      expect(missed.answers.map(({ status }) => status)).toEqual([400, 400])
      const [, words] = /reprise copy --replace (.+')/.exec(missed.stderr)!
      const paths = execSync(`printf '%s\\n' ${words}`).toString().trimEnd().split('\n')
      expect((await reprise(['copy', '--replace', ...paths], { cwd })).status).toBe(0)
      const replayed = await runCalls([talk, ask('Q'), ask('M'), ask('New')], strict)
      expect(replayed.answers.slice(0, 3).map(textOf)).toEqual([...recorded, 'one'])
      expect(replayed.stderr).not.toContain('MAS has saved')
    })

    test.each([
      ['an entry', (cwd: string) => save(cwd, old)],
      ['the file', (cwd: string) => rmSync(join(cwd, 'cache.json'))],
    ])('is not the deletion of %s, of which no copy stays', async (_, remove) => {
      const [cwd, state] = [withFile(old), tempDir()]
      const options = {
        cwd,
        env: { REPRISE_STATE_DIR: state },
        provider: await startProvider([{ text: 'marker' }]),
      }
      const copies = () => Object.values(contentsOf(join(state, 'mas'))).join()
      await runCalls([ask('Q')], { ...options, args: FILE })
      expect(copies()).toContain('marker')
      remove(cwd)
      const { stderr } = await runCalls([ask('Q')], { ...options, args: [...FILE, '--mode', 'strict'] })
      expect(stderr + copies()).not.toMatch(/MAS has saved|marker/)
    })

    test.each([
      ['an edit that also reformats', `{"${keyOf('Old')}":"caf\\u00e9"}`],
      ['a new file by MAS', `{"${keyOf('M')}":"one"}`],
    ])('is not %s, which stands', async (_, text) => {
      const cwd = withFile(old)
      const proxy = await serveFile(cwd, await startProvider())
      await proxy.send(ask('Q'))
      await saved(cwd, 'Q')
      writeFileSync(join(cwd, 'cache.json'), text)
      await proxy.stop()
      expect(readFileSync(join(cwd, 'cache.json'), 'utf8')).toBe(text)
    })
  })

  test("can be written beside another program's FILE.tmp", async () => {
    const cwd = project({ 'cache.json.tmp': 'a draft' })
    await runCalls([ask('Q')], { cwd, provider: await startProvider(), args: FILE })
    expect(readJson(cwd, 'cache.json')).toHaveProperty(keyOf('Q'))
  })

  test("is rid of a killed writer's lock, claims and draft by the next command", async () => {
    const left = ['lock', `${keyOf('Q')}.claim`, 'half.draft'].map((name) => `cache.json.reprise-tmp/${name}`)
    const cwd = project({ 'cache.json': '{}', ...Object.fromEntries(left.map((name) => [name, '.'])) })
    for (const name of left) utimesSync(join(cwd, name), 1, 1)
    await reprise(['ls', ...FILE], { cwd })
    expect(readdirSync(cwd).sort()).toEqual(['.git', 'cache.json'])
  })

  test('deleting an entry, or the file, invalidates just that, in a running proxy too', async () => {
    const [cwd, provider] = [project(), await startProvider()]
    await runCalls([ask('A'), ask('B')], { cwd, provider, args: FILE })
    const proxy = await serveFile(cwd, provider)
    const outcomes = (...questions: string[]) =>
      Promise.all(questions.map(async (question) => (await proxy.send(ask(question))).outcome))
    const { [keyOf('A')]: _, ...rest } = readJson(cwd, 'cache.json')
    writeFileSync(join(cwd, 'cache.json'), JSON.stringify(rest))
    expect(await outcomes('A', 'B', 'C')).toEqual(['miss', 'hit', 'miss'])
    rmSync(join(cwd, 'cache.json'))
    expect(await outcomes('B', 'C')).toEqual(['miss', 'miss'])
    await proxy.stop()
    expect(Object.keys(readJson(cwd, 'cache.json')).sort()).toEqual([keyOf('B'), keyOf('C')].sort())
  })
})
