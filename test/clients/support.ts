import { join } from 'node:path'
import { type Provider, ROOT, reprise, tempDir } from '../support/index.ts'

export const HERE = join(ROOT, 'test/clients')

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
      env: { HOME: tempDir(), NODE_OPTIONS: `--require "${join(HERE, 'loopback-only.cjs')}"`, ...env },
    })
    return { ...result, cwd }
  }
  return {
    cache,
    record: (command: string[], { args, env }: AttemptOptions = {}) =>
      run(command, { args, env: { ...KEYS, ...env } }, tempDir()),
    /** With no key and no provider, in a directory whose name needs escaping. */
    async replay(command: string[], { args = [], env }: AttemptOptions = {}) {
      await provider.stop()
      const cwd = join(tempDir({ 'projét-2/.keep': '' }), 'projét-2')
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
