import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { type Answer, contentsOf, listen, startProvider, tempDir } from '../support/index.ts'
import { attempts, HERE, KEYS, workspaceIn } from './support.ts'

const PI = join(HERE, 'node_modules/@mariozechner/pi-coding-agent/dist/cli.js')
/** pi puts the date in its prompt, and a test may run across midnight. */
const CLOCK = ['--clock', '2027-01-02T09:00Z']

function pi(provider: string, model: string) {
  const flags = ['--no-session', '-ne', '-ns', '-np', '-nc']
  return [
    process.execPath,
    PI,
    '-p',
    '--provider',
    provider,
    '--model',
    model,
    ...flags,
    'Write a greeter and run it',
  ]
}

/** pi's environment, with one provider of its own called `custom` if given. */
function piEnv(custom?: { api: string; baseUrl: string }) {
  const providers = custom ? { custom: { ...custom, apiKey: 'OPENAI_API_KEY', models: [{ id: 'm' }] } } : {}
  const files = {
    'models.json': JSON.stringify({ providers }),
    'settings.json': JSON.stringify({ retry: { enabled: false, provider: { maxRetries: 0 } } }),
  }
  return { PI_CODING_AGENT_DIR: tempDir(files), PI_OFFLINE: '1', PI_TELEMETRY: '0' }
}

/** A model that writes two files, runs one, edits the other and reports, always by absolute paths. */
function startModel() {
  return startProvider((request, turn) => {
    const dir = workspaceIn(request)
    const answers: Answer[] = [
      {
        thinking: 'Two files are needed.',
        text: `I will write them in ${dir}.`,
        toolCalls: [
          { name: 'write', input: { path: `${dir}/greet.sh`, content: 'echo "hello from $(pwd)"\n' } },
          { name: 'write', input: { path: `${dir}/notes.md`, content: 'Status: draft\n' } },
        ],
      },
      {
        toolCalls: [
          { name: 'bash', input: { command: `cd "${dir}" && sh greet.sh | tee "${dir}/out.txt"` } },
        ],
      },
      {
        toolCalls: [
          {
            name: 'edit',
            input: { path: `${dir}/notes.md`, edits: [{ oldText: 'draft', newText: 'done' }] },
          },
        ],
      },
      { text: `The greeter is ${dir}/greet.sh` },
    ]
    return answers[turn]
  })
}

function expectTaskDone(run: { status: number | null; stdout: string; stderr: string; cwd: string }) {
  const { status, stdout, stderr, cwd } = run
  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: `The greeter is ${cwd}/greet.sh\n` })
  expect(readFileSync(join(cwd, 'out.txt'), 'utf8')).toBe(`hello from ${cwd}\n`)
  expect(readFileSync(join(cwd, 'notes.md'), 'utf8')).toBe('Status: done\n')
}

async function freePort() {
  const { url, stop } = await listen(createServer())
  await stop()
  return new URL(url).port
}

test('pi does a task, then does it again elsewhere with no key and no provider', async () => {
  const provider = await startModel()
  const { record, replay, cache } = attempts(provider)
  const atFixedPort = async () => {
    const port = await freePort()
    const baseUrl = `http://127.0.0.1:${port}/openai/v1`
    return { args: [...CLOCK, '--port', port], env: piEnv({ api: 'openai-completions', baseUrl }) }
  }

  const recording = await record(pi('custom', 'm'), await atFixedPort())
  expectTaskDone(recording)
  expect(provider.requests.map(({ headers }) => headers.authorization)).toEqual(
    Array(4).fill(`Bearer ${KEYS.OPENAI_API_KEY}`),
  )
  const [stored, written] = [contentsOf(cache), contentsOf(recording.cwd)]

  const again = await replay(pi('custom', 'm'), await atFixedPort())
  expectTaskDone(again)
  expect(again.stderr).toContain('4 of 4 calls served from the cache')
  expect(contentsOf(cache)).toEqual(stored)
  expect(contentsOf(recording.cwd)).toEqual(written)
})

test.each([
  ['openai-completions', '/v1'],
  ['openai-responses', '/v1'],
  ['anthropic-messages', ''],
  ['google-generative-ai', '/v1beta'],
])('pi on %s replays a recording from yesterday', async (api, version) => {
  const provider = await startModel()
  const { record, replay } = attempts(provider)
  const yesterday = new Date(Date.now() - 86_400_000).toISOString().slice(0, 10)
  // pi is given the provider's own address; the preload routes it.
  const env = { ...piEnv({ api, baseUrl: provider.url + version }), TZ: 'UTC' }
  const today = { env, args: ['--upstream', `custom=${provider.url}`] }
  const pinned = { env, args: [...today.args, '--clock', `${yesterday}T09:00Z`] }

  expectTaskDone(await record(pi('custom', 'm'), pinned))
  expect(provider.requests[0]!.bytes.toString()).toContain(`Current date: ${yesterday}`)

  expectTaskDone(await replay(pi('custom', 'm'), pinned))

  const unpinned = await replay(pi('custom', 'm'), today)
  expect(unpinned.status).not.toBe(0)
  expect(unpinned.stderr).toContain(yesterday)
})

test.each([
  ['anthropic', 'claude-sonnet-4-5', '/v1/messages'],
  ['openai', 'gpt-5', '/v1/responses'],
  ['google', 'gemini-2.5-flash', '/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse'],
])("pi's stock provider %s is routed with no setting of pi's", async (name, model, path) => {
  const provider = await startModel()
  const { record, replay } = attempts(provider)

  expectTaskDone(await record(pi(name, model), { env: piEnv(), args: CLOCK }))
  expect(provider.requests.map((request) => request.path)).toEqual(Array(4).fill(path))

  expectTaskDone(await replay(pi(name, model), { env: piEnv(), args: CLOCK }))
})
