import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { type MasInput, mergeManifests } from '../../src/mas/document.ts'
import { openaiChat, type ProcessOptions, serve, tempDir } from '../support/index.ts'

/** JSON is YAML too. Tests about lines and spelling write their own. */
export const manifest = (kind: string, spec: object, name = 'test') =>
  JSON.stringify({ apiVersion: 'infra/v1', kind, metadata: { name }, spec })

export const cacheStep = (params: object = {}) => ({
  middleware: 'llm_cache',
  params: { cache_path: 'cache.json', ...params },
})
export const faultStep = (params: object) => ({ middleware: 'fault_inject', params })
export const pipeline = (...interceptors: unknown[]) => manifest('InfraBundle', { interceptors })
export const proxyAt = (api_base: string, more: object = {}, name?: string) =>
  manifest('LLMProxy', { proxy: { api_base, ...more } }, name)

export const sha256 = (text: string) => createHash('sha256').update(text).digest('hex')
/** MAS's key for a request with one line from the user. */
export const keyOf = (question: string, prefix = '') => sha256(`${prefix}[user]\n  ${question}`)
export const ask = openaiChat.request.bind(openaiChat)
export const textOf = ({ text }: { text: string }) => openaiChat.textOf(text)
export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'))

/** A git repository, so that no search for a config file leaves it. */
export const project = (files: Record<string, string | Uint8Array> = {}) =>
  tempDir({ '.git/HEAD': '', ...files })

/** Merges in `root`, whose `home` folder is the user's home. */
export const merge = (root: string, { env, ...input }: Partial<MasInput> = {}) =>
  mergeManifests({ cwd: root, env: { HOME: join(root, 'home'), ...env }, ...input }).spec

/** Serves a project whose one ref is a bundle of these steps. */
export function serveSteps(
  steps: unknown[],
  { files, args = [], ...options }: ProcessOptions & { files?: Record<string, string>; args?: string[] } = {},
) {
  const cwd = project({ 'steps.yaml': pipeline(...steps), ...files })
  return serve({ cwd, ...options, args: ['--infra-ref', 'steps.yaml', ...args] })
}
