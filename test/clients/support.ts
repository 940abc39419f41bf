import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import {
  contentsOf,
  type Finished,
  type Provider,
  ROOT,
  reprise,
  startProvider,
  tempDir,
} from '../support/index.ts'

export const HERE = join(ROOT, 'test/clients')
export const LOOPBACK_ONLY = `--require "${join(HERE, 'loopback-only.cjs')}"`

export interface AttemptOptions {
  /** For `reprise run`. */
  args?: string[]
  env?: Record<string, string | undefined>
}

/** Runs of any commands that share one cache and one provider, each in a new directory. */
export function attempts(provider: Provider) {
  const cache = tempDir()
  async function run(command: string[], { args = [], env }: AttemptOptions, cwd: string) {
    const result = await reprise(['run', '--cache', cache, ...args, '--', ...command], {
      provider,
      cwd,
      env: { HOME: tempDir(), NODE_OPTIONS: LOOPBACK_ONLY, ...env },
    })
    return { ...result, cwd }
  }
  return {
    cache,
    record: (command: string[], { args, env }: AttemptOptions = {}) =>
      run(command, { args, env: { ...KEYS, ...env } }, tempDir()),
    /** With no key and no provider, in a directory whose name needs escaping. */
    replay: async (command: string[], { args = [], env }: AttemptOptions = {}) => {
      await provider.stop()
      const cwd = join(tempDir(), 'my projét')
      mkdirSync(cwd)
      return run(command, { args: ['--mode', 'strict', ...args], env }, cwd)
    },
  }
}

export const KEYS = {
  OPENAI_API_KEY: 'sk-recording-openai-0123456789',
  ANTHROPIC_API_KEY: 'sk-recording-anthropic-0123456789',
  GEMINI_API_KEY: 'recording-gemini-0123456789',
  GOOGLE_GENERATIVE_AI_API_KEY: 'recording-gemini-0123456789',
}

/** The directory that a request names, as a model would read it from its prompt. */
export function workspaceIn(request: { bytes: Buffer }) {
  return /[Cc]urrent working directory: ([^"\\\s]+)/.exec(request.bytes.toString())![1]!
}

export function program(name: string, variant: string) {
  const runtime = name.endsWith('.py') ? (process.env.TEST_PYTHON ?? 'python3') : process.execPath
  return [runtime, join(HERE, 'programs', name), variant]
}

const NOTE = 'A "quoted" line, naïvely 🙂\n'

/** The model's side of programs/task.mjs: a plain conversation, then a streamed one. */
export function startNoteTaker() {
  return startProvider((request, turn) => {
    const path = `${workspaceIn(request)}/${turn < 2 ? 'plain' : 'streamed'}.txt`
    if (turn % 2 === 1) return { text: `It is in ${path}` }
    return { thinking: 'One file will do.', toolCalls: [{ name: 'write', input: { path, content: NOTE } }] }
  })
}

export function expectNotesTaken({ status, stdout, stderr, cwd }: Finished & { cwd: string }) {
  const paths = ['plain.txt', 'streamed.txt'].map((name) => join(cwd, name))
  expect({ status, stdout }, stderr).toEqual({
    status: 0,
    stdout: paths.map((path) => `It is in ${path}\n`).join(''),
  })
  expect(contentsOf(cwd)).toEqual(Object.fromEntries(paths.map((path) => [path, NOTE])))
}
