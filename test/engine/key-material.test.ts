import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import {
  contentsOf,
  entryFiles,
  openaiChat,
  openaiResponses,
  runCalls,
  serve,
  startProvider,
  tempDir,
} from '../support/index.ts'

test("OpenRouter's x-anthropic-beta header is in the key", async () => {
  const proxy = await serve({ provider: await startProvider() })
  await proxy.send(openaiChat.request('Name a river'))
  const headers = { 'x-anthropic-beta': 'structured-outputs-2025-11-13' }
  expect((await proxy.send(openaiChat.request('Name a river', { headers }))).outcome).toBe('miss')
})

test.each([
  ['x-ms-model-mesh-model-name', 'miss'],
  ['x-ai-eg-model', 'miss'],
  ['ai-language-model-id', 'miss'],
  ['x-provider-api-key', 'hit'],
  ['x-model-request-id', 'hit'],
])('another value of the header %s is a %s, and neither is stored', async (name, outcome) => {
  const proxy = await serve({ provider: await startProvider() })
  const ask = (value) => proxy.send(openaiChat.request('Name a river', { headers: { [name]: value } }))
  await ask('first-choice')
  expect((await ask('second-choice')).outcome).toBe(outcome)
  expect(JSON.stringify(contentsOf(proxy.cache))).not.toMatch(/first-choice|second-choice/)
})

test("an MCP server's headers that choose its tools are in the key", async () => {
  const proxy = await serve({ provider: await startProvider() })
  const withToolsets = (toolsets: string) => {
    const headers = { Authorization: 'Bearer token-of-the-mcp-server', 'X-MCP-Toolsets': toolsets }
    const tools = [{ type: 'mcp', server_label: 'git', server_url: 'https://mcp.example/', headers }]
    return openaiResponses.request('What can you do?', { extra: { tools } })
  }
  await proxy.send(withToolsets('repos'))
  expect((await proxy.send(withToolsets('issues'))).outcome).toBe('miss')
})

test('a tool-call id that the text mentions keeps pointing at the same call', async () => {
  const proxy = await serve({ provider: await startProvider() })
  const history = (first: string, second: string) => {
    const calls = [
      { id: first, name: 'weather', input: { city: 'Oslo' } },
      { id: second, name: 'weather', input: { city: 'Rome' } },
    ]
    return openaiChat.request([
      { role: 'user', text: 'Compare them' },
      { role: 'assistant', toolCalls: calls },
      ...calls.map((call) => ({ role: 'tool' as const, call, text: `Dry in ${call.input.city}` })),
      { role: 'user', text: 'Which city was call_0001 about?' },
    ])
  }
  await proxy.send(history('call_0001', 'call_0002'))
  expect((await proxy.send(history('call_0000', 'call_0001'))).outcome).toBe('miss')
})

const SECRET = 'sk-marker-0123456789abcdefghij'

test.each([
  ['a query parameter of any name', { path: `/openai/v1/chat/completions?token=${SECRET}` }],
  ['the path', { path: `/openai/${SECRET}/v1/chat/completions` }],
  ['a routing header', { headers: { 'helicone-target-url': `https://llm.example/v1?key=${SECRET}` } }],
])('a known credential in %s reaches no file', async (_, more) => {
  const state = tempDir()
  const cwd = tempDir()
  const call = { ...openaiChat.request('Name a river'), ...more }
  const env = { OPENAI_API_KEY: SECRET, XDG_STATE_HOME: state }
  const { answers } = await runCalls([call], { provider: await startProvider(), cwd, env })
  expect(answers[0]!.status).toBe(200)
  const files = Object.entries({ ...contentsOf(cwd), ...contentsOf(state) })
  expect(files.filter(([, text]) => text.includes(SECRET)).map(([path]) => path)).toEqual([])
})

test("the body's own credential is a token in the prompt too", async () => {
  const proxy = await serve({ provider: await startProvider() })
  await proxy.send(openaiChat.request(`The .env file says KEY=${SECRET}`, { extra: { api_key: SECRET } }))
  expect(Object.values(contentsOf(proxy.cache)).join()).not.toContain(SECRET)
})

test.each(['cc -I%/include -o%/out main.c', 'tar -C% -xf a.tar', 'cd ${DIR:-%}'])(
  'a path that follows an option is rebound: %s',
  async (command) => {
    const [first, second, cache] = [tempDir(), tempDir(), tempDir()]
    const provider = await startProvider([{ text: command.replaceAll('%', first) }])
    const attempt = (cwd: string) =>
      runCalls([openaiChat.request(`Build ${cwd}`)], { provider, cwd, args: ['--cache', cache] })
    await attempt(first)
    const [replayed] = (await attempt(second)).answers
    expect([replayed!.outcome, openaiChat.textOf(replayed!.text)]).toEqual([
      'hit',
      command.replaceAll('%', second),
    ])
  },
)

test('a rebound path is spelled as this request spelled it, not as the link that named the workspace', async () => {
  const [first, parent, cache] = [tempDir(), tempDir(), tempDir()]
  const [real, link] = [join(parent, 'real'), join(parent, 'link')]
  mkdirSync(real)
  symlinkSync(real, link, 'junction')
  const provider = await startProvider([{ text: `Write ${first}/notes.txt` }])
  const attempt = (cwd: string, workspace: string) =>
    runCalls([openaiChat.request(`You are in ${cwd}`)], {
      provider,
      cwd,
      args: ['--cache', cache, '--workspace', workspace],
    })
  await attempt(first, first)
  expect(openaiChat.textOf((await attempt(real, link)).answers[0]!.text)).toBe(`Write ${real}/notes.txt`)
})

test.each([
  ['places that are not a list', { places: 5 }],
  ['a place without spans', { places: [{ name: 'workspace', form: 'plain', path: 0, depth: 1 }] }],
  ['a value that is not a list', { values: { workspace: '/work/a' }, places: undefined }],
])('an entry whose bindings have %s is a damaged one', async (_, change) => {
  const [first, second, cache] = [tempDir(), tempDir(), tempDir()]
  const provider = await startProvider([{ text: `Write ${first}/a` }])
  const attempt = (cwd: string) =>
    runCalls([openaiChat.request(`You are in ${cwd}`)], { provider, cwd, args: ['--cache', cache] })
  await attempt(first)
  const [file] = entryFiles(cache) as [string]
  const entry = JSON.parse(readFileSync(file, 'utf8'))
  writeFileSync(file, JSON.stringify({ ...entry, bindings: { ...entry.bindings, ...change } }))
  const { answers, stderr } = await attempt(second)
  expect([answers[0]!.status, answers[0]!.outcome], answers[0]!.text).toEqual([200, 'miss'])
  expect(stderr).toContain('damaged')
})

test("the store's own password is a token in a prompt", async () => {
  const password = 'store-password-0123456789'
  const proxy = await serve({ provider: await startProvider(), env: { REPRISE_REDIS_PASSWORD: password } })
  await proxy.send(openaiChat.request(`My environment has ${password}`))
  expect(readFileSync(entryFiles(proxy.cache)[0], 'utf8')).toContain(
    'My environment has {{reprise:credential}}',
  )
})
