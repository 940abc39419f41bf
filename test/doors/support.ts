import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { createReprise, type Options } from '../../src/index.ts'
import { type Call, CLI, cleanUp, type ProcessOptions, ROOT, start, tempDir } from '../support/index.ts'

export const OPENAI_CHAT = 'https://api.openai.com/v1/chat/completions'

/** A library whose built-in providers all lead to `provider`, or else to a closed port. */
export function openCache({ provider, ...options }: Options & { provider?: { url: string } } = {}) {
  const place = options.cache ?? join(tempDir(), 'cache')
  const warnings: string[] = []
  const cache = createReprise({
    cache: place,
    upstream: provider && { '*': provider.url },
    onWarning: (message) => warnings.push(message),
    ...options,
  })
  cleanUp(cache.close)
  return { ...cache, place: place as string, warnings }
}

export function initOf({ headers, body }: Call, more: RequestInit = {}): RequestInit {
  return {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
    ...more,
  }
}

/** Makes a program fail at once if routing ever lets it try anything but loopback. */
export const LOOPBACK_ONLY = { NODE_OPTIONS: `--require "${join(ROOT, 'test/clients/loopback-only.cjs')}"` }

/** A directory of `files` in which llm-reprise, openai and vitest are installed. */
export function project(files: Record<string, string>) {
  const cwd = tempDir({ 'package.json': '{}', 'node_modules/.keep': '', ...files })
  symlinkSync(ROOT, join(cwd, 'node_modules/llm-reprise'), 'junction')
  for (const name of ['openai', 'vitest'])
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name), 'junction')
  return cwd
}

/** Runs Node, or with `run` those options of `reprise run` around it. */
export function node(args: string[], { run, env, ...options }: ProcessOptions & { run?: string[] } = {}) {
  const all = run ? [CLI, 'run', ...run, '--', process.execPath, ...args] : args
  return start(process.execPath, all, { ...options, env: { ...LOOPBACK_ONLY, ...env } }).finished
}
