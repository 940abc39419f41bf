import { expect, test } from 'vitest'
import {
  anthropic,
  openaiChat,
  type ProcessOptions,
  reprise,
  serve,
  startProvider,
  tempDir,
} from '../support/index.ts'

const river = openaiChat.request('Name a river')

/** Calls the way an SDK does, by appending to its base-URL variable, and returns the status. */
async function callThroughVariable(args: string[], options: ProcessOptions) {
  const script = `fetch(process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', body: process.argv[1], headers: { 'content-type': 'application/json' } }).then((response) => console.log(response.status))`
  const { stdout } = await reprise(
    ['run', ...args, '--', process.execPath, '-e', script, JSON.stringify(river.body)],
    options,
  )
  return Number(stdout)
}

test('a route of any name forwards the rest of the path and the query', async () => {
  const provider = await startProvider()
  const proxy = await serve({ args: ['--upstream', `local=${provider.url}/gateway/`] })
  const call = { ...river, path: '/local/v1/chat/completions?api-version=2' }

  await proxy.send(call)
  expect((await proxy.send(call)).outcome).toBe('hit')
  expect(provider.requests).toMatchObject([
    { path: '/gateway/v1/chat/completions?api-version=2', headers: { host: new URL(provider.url).host } },
  ])
})

test("Anthropic's two base-URL conventions lead to one entry", async () => {
  const provider = await startProvider()
  const proxy = await serve({ provider })
  const call = anthropic.request('Name a river')

  await proxy.send({ ...call, path: '/anthropic/messages' })
  expect((await proxy.send(call)).outcome).toBe('hit')
  expect(provider.requests).toMatchObject([{ path: '/v1/messages' }])
})

test("a run's upstream is the flag, else the variable, else .env, else the built-in one", async () => {
  const providers = await Promise.all([1, 2, 3, 4].map(() => startProvider()))
  const [flag, variable, dotenv, builtIn] = providers.map(({ url }) => url)
  const provider = { url: builtIn! }
  const cwd = tempDir({ '.env': `OPENAI_BASE_URL=${dotenv}/team/v2\n` })
  const env = { OPENAI_BASE_URL: `${variable}/v1` }

  await callThroughVariable(['--upstream', `openai=${flag}`], { provider, cwd, env })
  await callThroughVariable([], { provider, cwd, env })
  await callThroughVariable([], { provider, cwd })
  await callThroughVariable([], { provider })

  expect(providers.map(({ requests }) => requests.map(({ path }) => path))).toEqual([
    ['/v1/chat/completions'],
    ['/v1/chat/completions'],
    ['/team/v2/chat/completions'],
    ['/v1/chat/completions'],
  ])
})

test('one address gives one key, whether a flag or a variable names it', async () => {
  const { url } = await startProvider()
  const cwd = tempDir()
  await callThroughVariable(['--upstream', `openai=${url}`], { cwd })
  expect(
    await callThroughVariable(['--mode', 'strict'], { cwd, env: { OPENAI_BASE_URL: `${url}/v1/` } }),
  ).toBe(200)
})

test.each([
  ['a byte order mark and CRLF', (url: string) => `\uFEFFOPENAI_BASE_URL=${url}\r\nOTHER=1\r\n`],
  ['export, quotes and comments', (url: string) => `# gateway\n\nexport OPENAI_BASE_URL="${url}" # ours\n`],
  ['spaces and a trailing slash', (url: string) => `OPENAI_BASE_URL = '${url}/'`],
  ["LangChain's name for it", (url: string) => `OPENAI_API_BASE=${url}\n`],
])('a gateway in a .env with %s gets the call, and the built-in provider does not', async (_, dotenv) => {
  const [gateway, provider] = [await startProvider(), await startProvider()]
  const cwd = tempDir({ '.env': dotenv(`${gateway.url}/v1`) })

  expect(await callThroughVariable([], { provider, cwd })).toBe(200)
  expect(gateway.requests).toMatchObject([{ path: '/v1/chat/completions' }])
  expect(provider.requests).toEqual([])
})

test('no path or header of a request can choose another host', async () => {
  const [provider, elsewhere] = [await startProvider(), await startProvider()]
  const proxy = await serve({ provider })
  const { host } = new URL(elsewhere.url)

  for (const prefix of [
    `/openai//${host}`,
    `/openai/@${host}`,
    `/openai@${host}`,
    `/${elsewhere.url}`,
    `//${host}`,
  ]) {
    await proxy.send({
      ...river,
      path: `${prefix}/v1/chat/completions`,
      headers: { 'x-forwarded-host': host },
    })
  }
  expect(elsewhere.requests).toEqual([])
})
