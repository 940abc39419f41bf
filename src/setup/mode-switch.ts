// How `reprise mode` reaches the doors inside a run, which have engines of their own.
// A file, since they look before every call, and asking the proxy would cost more than a hit.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { MODES, type Mode } from '../engine/modes.ts'
import type { Run } from '../engine/run.ts'
import type { Environment } from '../key/values.ts'
import { outerRunOf } from './outer-run.ts'

export function announceMode(file: string, mode: Mode): void {
  writeFileSync(file, mode, { mode: 0o600 })
}

/**
 * Gives a function that passes each new switch of the enclosing runs on to `run`.
 * A door that names its own mode keeps it until the next switch.
 */
export function followOuterMode(env: Environment, run: Run, ownMode: Mode | undefined): () => void {
  const files = run.startedStrict ? [] : (outerRunOf(env)?.modeFiles ?? [])
  const isOwn = ownMode !== undefined && ownMode !== env.REPRISE_MODE
  const seen = files.map((file) => (isOwn ? announced(file) : undefined))
  const follow = (): void => {
    for (const [i, file] of files.entries()) {
      const mode = announced(file)
      if (mode && mode !== seen[i]) run.setMode((seen[i] = mode))
    }
  }
  follow()
  return follow
}

function announced(file: string): Mode | undefined {
  const text = existsSync(file) && readFileSync(file, 'latin1')
  return MODES.find((mode) => mode === text)
}
