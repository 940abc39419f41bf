import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { nameOf } from '../../src/cli/child.ts'
import { Addresses, knownAddresses } from '../../src/setup/addresses.ts'
import { BaseUrls } from '../../src/setup/base-urls.ts'
import { readDotEnv } from '../../src/setup/dot-env.ts'
import { placeholders } from '../../src/setup/placeholders.ts'
import { resolveSettings } from '../../src/setup/settings.ts'
import { Routes } from '../../src/upstream/routes.ts'
import { anthropic, cleanUp, ROOT, reprise, runCalls, startProvider, tempDir } from '../support/index.ts'
import { node } from './support.ts'

type Variables = Record<string, string>

function enter(files: Variables, folder = '.') {
  const before = process.cwd()
  const directory = join(tempDir(files), folder)
  mkdirSync(directory, { recursive: true })
  process.chdir(directory)
  cleanUp(() => process.chdir(before))
}

/** Where each variable that we set would lead. Nothing is sent. */
function routing(env: Variables, command: string[] = []) {
  const { settings, paths, doubts } = new BaseUrls(resolveSettings({}, env), readDotEnv(env, command))
  const routes = new Routes(settings.upstream ?? {})
  const leads = Object.entries(paths).map(([name, path]) => [
    name,
    path && routes.resolve(path).url.replace(/\/$/, ''),
  ])
  const direct = (url: string) => new Addresses({ settings, routes }).target(new URL(url))?.url
  return {
    leads: Object.fromEntries(leads),
    doubts,
    direct,
    caught: knownAddresses(settings).map(([address]) => address),
  }
}

describe('base-URL variables', () => {
  const [A, B] = ['https://a.example/llm/v1', 'https://b.example/v1']
  const OPENAI = 'https://api.openai.com/v1'

  test.each<[Variables, Variables]>([
    [{}, { OPENAI_BASE_URL: OPENAI, OLLAMA_HOST: 'http://127.0.0.1:11434' }],
    [{ OPENAI_BASE_URL: `${A}/` }, { OPENAI_BASE_URL: A, OPENAI_API_BASE: A }],
    [{ OPENAI_API_BASE: B }, { OPENAI_BASE_URL: B, OPENAI_API_BASE: B }],
    [
      { OPENAI_BASE_URL: A, OPENAI_API_BASE: B },
      { OPENAI_BASE_URL: A, OPENAI_API_BASE: B },
    ],
    [
      { OPENAI_BASE_URL: OPENAI, OPENAI_API_BASE: B },
      { OPENAI_BASE_URL: OPENAI, OPENAI_API_BASE: B },
    ],
    [
      { OPENAI_BASE_URL: A, OPENAI_API_BASE: OPENAI },
      { OPENAI_BASE_URL: A, OPENAI_API_BASE: OPENAI },
    ],
    [
      { OPENAI_BASE_URL: A, REPRISE_UPSTREAM: 'openai=https://c.example' },
      { OPENAI_BASE_URL: 'https://c.example/v1' },
    ],
    [
      { OPENAI_BASE_URL: 'https://api.x.ai/v1', REPRISE_UPSTREAM: '*=https://c.example' },
      { OPENAI_BASE_URL: 'https://c.example/v1' },
    ],
    [{ ANTHROPIC_API_URL: 'https://a.example' }, { ANTHROPIC_BASE_URL: 'https://a.example' }],
    [
      { GOOGLE_VERTEX_BASE_URL: A },
      { GOOGLE_VERTEX_BASE_URL: A, ANTHROPIC_VERTEX_BASE_URL: 'https://aiplatform.googleapis.com/v1' },
    ],
    [
      { AZURE_OPENAI_ENDPOINT: B, OPENAI_BASE_URL: A },
      { AZURE_OPENAI_ENDPOINT: B, OPENAI_BASE_URL: A },
    ],
    [{ GROQ_BASE_URL: 'https://api.groq.com' }, { GROQ_BASE_URL: 'https://api.groq.com' }],
    [{ OLLAMA_HOST: '0.0.0.0' }, { OLLAMA_HOST: 'http://127.0.0.1:11434' }],
    [{ OLLAMA_HOST: 'gpu.example' }, { OLLAMA_HOST: 'http://gpu.example:11434' }],
    [{ OLLAMA_HOST: 'gpu.example:80' }, { OLLAMA_HOST: 'http://gpu.example' }],
  ])('%j lead where they did without us', (env, leads) => {
    enter({})
    expect(routing(env).leads).toMatchObject(leads)
  })

  test("a provider's own address does not lead to a gateway that a variable names", () => {
    enter({})
    expect(routing({ OPENAI_BASE_URL: A }).direct(`${OPENAI}/responses`)).toBe(`${OPENAI}/responses`)
  })

  test('come from ./.env as people save it, under the environment', () => {
    const text = '\ufeff# gateway\r\nHOST=a.example\r\nexport OPENAI_BASE_URL="https://${HOST}/llm/v1"\r\n'
    enter({ '.env': text, '.env.example': `OPENAI_BASE_URL=${B}`, 'b.env': `OPENAI_BASE_URL=${B}` })
    expect(routing({})).toMatchObject({ leads: { OPENAI_BASE_URL: A }, doubts: [] })
    expect(routing({ OPENAI_BASE_URL: B }).leads.OPENAI_BASE_URL).toBe(B)
    expect(routing({}, ['--env-file=b.env', 'agent.js']).leads.OPENAI_BASE_URL).toBe(B)
  })

  test.each([
    [{ '.env.local': `OPENAI_BASE_URL=${A}`, '.env/pyvenv.cfg': '' }, '.'],
    [{ '.env': `OPENAI_BASE_URL=${A}` }, 'package'],
    [{ 'app/.env': `OPENAI_BASE_URL=${A}`, 'app/agent.py': '' }, '.'],
  ])('stay unset where a file that the program may load names a gateway (%#)', (files, folder) => {
    enter(files, folder)
    const { leads, doubts, caught } = routing({}, ['app/agent.py'])
    expect([leads.OPENAI_BASE_URL, leads.OPENAI_API_BASE]).toEqual([undefined, undefined])
    expect(doubts).toEqual([expect.stringContaining('sets OPENAI_BASE_URL')])
    expect(caught).toContain(A)
  })

  test('lead other languages to a strict proxy even then, while Node loads its file', async () => {
    const cwd = tempDir({ '.env.local': `OPENAI_BASE_URL=${A}` })
    const script = 'echo "$OPENAI_BASE_URL"; "$0" -p process.env.OPENAI_BASE_URL'
    const { stdout } = await reprise(
      ['run', '--mode', 'strict', '--', 'sh', '-c', script, process.execPath],
      { cwd },
    )
    expect(stdout).toMatch(/^http:\/\/127.0.0.1:\d+\/\w+\/openai\/v1\nundefined\n$/)
  })

  test("stay unset for OpenAI where Azure's is the only key", () => {
    enter({})
    expect(routing({ AZURE_OPENAI_API_KEY: 'k' }).leads.OPENAI_BASE_URL).toBeUndefined()
    expect(routing({ AZURE_OPENAI_API_KEY: 'k', OPENAI_API_KEY: 'k' }).leads.OPENAI_BASE_URL).toBe(OPENAI)
  })

  test('that hold no URL are refused by name, and not replaced by a default', () => {
    enter({ '.env': 'OPENAI_BASE_URL=gateway.example/v1' })
    expect(() => routing({})).toThrow(/OPENAI_BASE_URL is not a URL/)
  })
})

describe('placeholders', () => {
  const printKeys = [
    '-p',
    'Object.keys(process.env).filter((name) => /_(KEY|TOKEN)$/.test(name) && /^reprise/.test(process.env[name])).sort().join()',
  ]

  test('never stand beside another credential of the same provider', () => {
    enter({ '.env': 'GOOGLE_API_KEY=real' })
    expect(Object.keys(placeholders(readDotEnv({ ANTHROPIC_AUTH_TOKEN: 'real' }))).sort()).toEqual([
      'ANTHROPIC_AUTH_TOKEN',
      'GOOGLE_API_KEY',
      'OPENAI_API_KEY',
    ])
  })

  test('are added beside a real key only for providers that the cache has recordings of', async () => {
    const options = { provider: await startProvider(), cwd: tempDir() }
    await runCalls([anthropic.request('Name a river')], options)
    const secret = 'gsk-real-key-0123456789'
    const env = { GROQ_API_KEY: secret, MY_KEY: secret }
    const { stdout } = await node(printKeys, { ...options, env, run: ['--mode', 'strict'] })
    expect(stdout).toBe('ANTHROPIC_API_KEY,GROQ_API_KEY,MY_KEY\n')
  })
})

test("a run's name holds nothing that could be a secret", () => {
  expect(nameOf('npm', ['run', 'test:unit', 'third'])).toBe('npm run test:unit')
  expect(nameOf('/usr/bin/node', [join(ROOT, 'examples/ask.mjs'), 'hunter'])).toBe('node ask.mjs')
  expect(nameOf('login', ['hunter'])).toBe('login')
  expect(nameOf('env', ['TOKEN=abc', 'node'])).toBe('env')
  expect(nameOf('npx', ['--token', 'hunter'])).toBe('npx')
})

test("keeps the user's NO_PROXY and NODE_OPTIONS", async () => {
  const env = { NO_PROXY: 'corp.example', NODE_OPTIONS: '--title=mine' }
  const { stdout } = await node(
    ['-p', '[process.env.NO_PROXY, process.env.no_proxy, process.title].join(" ")'],
    { env, run: [] },
  )
  expect(stdout).toBe('corp.example,127.0.0.1 corp.example,127.0.0.1 mine\n')
})
