// The user's state directory: run logs and the entry index. All of it is private and safe to delete.
import { mkdirSync, readdirSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { threadId } from 'node:worker_threads'
import type { Environment } from './key/values.ts'

export function stateDirectory(env: Environment = process.env): string {
  if (env.REPRISE_STATE_DIR) return resolve(env.REPRISE_STATE_DIR)
  return resolve(env.XDG_STATE_HOME || env.LOCALAPPDATA || join(homedir(), '.local', 'state'), 'llm-reprise')
}

export function makePrivateFolder(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 })
}

/** A reader sees the old content or the new. */
export function replacePrivateFile(path: string, content: string | Uint8Array): void {
  const temporary = `${path}.${process.pid}-${threadId}.part`
  makePrivateFolder(dirname(path))
  writeFileSync(temporary, content, { mode: 0o600 })
  renameSync(temporary, path)
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder)
  } catch {
    return []
  }
}

/** The names in a folder, the most recently changed first. */
export function latestFirst(folder: string): string[] {
  return namesIn(folder)
    .map((name) => ({ name, at: statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((a, b) => b.at - a.at)
    .map(({ name }) => name)
}
