import { realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, parse, resolve } from 'node:path'

/** In order of precedence between equal values. */
export const VALUE_NAMES = ['workspace', 'attempt', 'home', 'sessionRoot', 'temp', 'runId'] as const
export type ValueName = (typeof VALUE_NAMES)[number]

/** What differs between two attempts at one task without changing the task. An empty value is off. */
export type AttemptValues = { [name in ValueName]?: string | undefined }

/** Each value as given, then its real path if that differs. */
export type ResolvedValues = { [name in ValueName]?: string[] }

export type Environment = Record<string, string | undefined>

const SHORTEST_RUN_ID = 8
const WINDOWS_PATH = /^(?:[A-Za-z]:[\\/]|\\\\)/

export function valuesFromEnvironment(env: Environment): AttemptValues {
  return {
    workspace: env.REPRISE_WORKSPACE ?? env.RERUN_WORKSPACE,
    attempt: env.RERUN_WORKSPACE && dirname(resolve(env.RERUN_WORKSPACE)),
    home: env.REPRISE_HOME ?? env.DSH_HOME,
    sessionRoot: env.REPRISE_SESSION_ROOT ?? env.RERUN_SESSION_ROOT,
    temp: env.REPRISE_TEMP,
    runId: env.REPRISE_RUN_ID ?? env.RERUN_RUN_ID,
  }
}

/** A run's working directory stands in for its workspace, unless unrelated text would be likely to name it. */
export function defaultWorkspace(directory: string): string | undefined {
  const segments = directory.slice(parse(directory).root.length).split(/[\\/]/).filter(Boolean)
  return segments.length >= 2 && realPath(directory) !== realPath(homedir()) ? directory : undefined
}

export function resolveValues(values: AttemptValues): ResolvedValues {
  const resolved: ResolvedValues = {}
  for (const name of VALUE_NAMES) {
    const value = values[name]
    if (!value) continue
    if (name === 'runId') {
      if (value.length >= SHORTEST_RUN_ID) resolved.runId = [value]
      continue
    }
    // A client on another machine may name a Windows path.
    const path = isWindowsPath(value) ? value.replace(/[\\/]+$/, '') : resolve(value)
    if (!/^(?:\/|[A-Za-z]:\\?)$/.test(path)) resolved[name] = [...new Set([path, realPath(path)])]
  }
  return resolved
}

export function isWindowsPath(path: string): boolean {
  return WINDOWS_PATH.test(path)
}

function realPath(path: string): string {
  try {
    return realpathSync.native(path)
  } catch {
    return path
  }
}
