import { describe, expect, test } from 'vitest'
import {
  contentsOf,
  entryFiles,
  openaiChat,
  plainReply,
  reprise,
  runCalls,
  serve,
  startProvider,
  tempDir,
  wires,
} from '../support/index.ts'

const secrets = {
  bearer: 'sk-marker-bearer-3f9a1c77d2',
  header: 'sk-marker-header-8be04d61aa',
  query: 'marker-query-c5527e90fb',
  cookie: 'marker-cookie-19d3b6e4c8',
  setCookie: 'marker-set-cookie-72aa05f1de',
  variable: 'sk-marker-variable-6e1f83b0c4',
}

/** A secret as it is, in hex, and in base64 at each of the three alignments. */
function spellings(secret: string) {
  const base64 = [0, 1, 2].map((skip) => Buffer.from(secret.slice(skip)).toString('base64').slice(0, -4))
  return [secret, Buffer.from(secret).toString('hex'), ...base64]
}

function leaksIn(...places: unknown[]) {
  const everything = JSON.stringify(places)
  return Object.values(secrets)
    .flatMap(spellings)
    .filter((spelling) => everything.includes(spelling))
}

describe.each(wires)('$name', (wire) => {
  function withSecrets(prompt: string) {
    const call = wire.request(prompt, { stream: false })
    const headers = {
      authorization: `Bearer ${secrets.bearer}`,
      'x-api-key': secrets.header,
      cookie: `id=${secrets.cookie}`,
    }
    return { ...call, path: `${call.path}?key=${secrets.query}`, headers: { ...call.headers, ...headers } }
  }

  test('credentials reach the provider and no file, log or report', async () => {
    const provider = await startProvider(() => ({
      ...plainReply(wire),
      headers: { 'set-cookie': `id=${secrets.setCookie}` },
    }))
    const [cwd, state] = [tempDir(), tempDir()]
    const env = { XDG_STATE_HOME: state, XDG_CACHE_HOME: state }
    const run = (mode: string, call = withSecrets('Name a river')) =>
      runCalls([call], { provider, cwd, env, args: ['--mode', mode, '--report', `${mode}.json`] })

    const recording = await run('read-write')
    const refresh = await run('record')
    const miss = await run('strict', withSecrets('Name a lake'))
    const why = await reprise(['why'], { cwd, env })

    expect(provider.requests[0]).toMatchObject({
      path: expect.stringContaining(`key=${secrets.query}`),
      headers: {
        authorization: `Bearer ${secrets.bearer}`,
        'x-api-key': secrets.header,
        cookie: `id=${secrets.cookie}`,
      },
    })
    expect([recording.status, refresh.status, miss.status, why.stdout]).toEqual([
      0,
      0,
      3,
      expect.stringContaining('lake'),
    ])
    expect(leaksIn(contentsOf(cwd), contentsOf(state), recording, refresh, miss, why)).toEqual([])

    const replay = await run('strict', wire.request('Name a river', { stream: false, apiKey: 'dummy' }))
    expect(replay.answers).toMatchObject([{ outcome: 'hit', text: refresh.answers[0]!.text }])

    const pruning = await reprise(['prune', '--unused', 'strict.json', '--yes'], { cwd, env })
    expect([pruning.status, entryFiles(`${cwd}/.reprise`)]).toEqual([0, [expect.any(String)]])
    expect(leaksIn(contentsOf(cwd), contentsOf(state), pruning)).toEqual([])
  })

  test('an answer that repeats a credential is delivered and not stored', async () => {
    const text = `Your key is ${secrets.variable}`
    const provider = await startProvider(() => ({ text }))
    const state = tempDir()
    const proxy = await serve({ provider, env: { OPENAI_API_KEY: secrets.variable, XDG_STATE_HOME: state } })

    for (const stream of [false, true]) {
      expect(wire.textOf((await proxy.send(wire.request('What is my key?', { stream }))).text)).toBe(text)
    }
    const output = await proxy.stop()
    expect(entryFiles(proxy.cache)).toEqual([])
    expect(leaksIn(contentsOf(proxy.cwd), contentsOf(state), output)).toEqual([])
  })
})

test('a key that a tool printed into the prompt is not stored, and the run replays without it', async () => {
  const provider = await startProvider()
  const [cwd, state] = [tempDir(), tempDir()]
  const withKey = (key: string) => ({ OPENAI_API_KEY: key, XDG_STATE_HOME: state })
  const call = (key: string) =>
    openaiChat.request(`The output of env is OPENAI_API_KEY=${key}`, { apiKey: key })

  const recording = await runCalls([call(secrets.variable)], {
    provider,
    cwd,
    env: withKey(secrets.variable),
  })
  expect(provider.requests[0]!.bytes.toString()).toContain(secrets.variable)
  expect(leaksIn(contentsOf(cwd), contentsOf(state), recording)).toEqual([])

  const other = 'sk-a-colleagues-key-0123456789'
  const replay = await runCalls([call(other)], { provider, cwd, env: withKey(other) })
  expect(replay.answers).toMatchObject([{ outcome: 'hit' }])
})

test('an unreachable upstream is reported without its credentials', async () => {
  const state = tempDir()
  const upstream = `openai=http://user:${secrets.header}@127.0.0.1:9`
  const proxy = await serve({ args: ['--upstream', upstream], env: { XDG_STATE_HOME: state } })
  const call = openaiChat.request('Name a river', { apiKey: secrets.bearer })

  const { status, text, headers } = await proxy.send({ ...call, path: `${call.path}?key=${secrets.query}` })
  expect(status).toBe(502)
  expect(leaksIn(text, headers, await proxy.stop(), contentsOf(state))).toEqual([])
})

test('credentials follow no redirect to another origin', async () => {
  const elsewhere = await startProvider()
  const location = `${elsewhere.url}/v1/chat/completions`
  const proxy = await serve({
    provider: await startProvider([{ status: 307, headers: { location }, body: '' }]),
  })

  // Passing the redirect on would not do: most clients would follow it with their key.
  const { status, text } = await proxy.send(openaiChat.request('Name a river', { apiKey: secrets.bearer }))
  expect([status, text]).toEqual([502, expect.stringContaining(location)])
  expect(elsewhere.requests).toEqual([])
})
