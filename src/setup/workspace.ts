import { existsSync, realpathSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { defaultWorkspace } from '../key/values.ts'
import type { Settings } from './settings.ts'

/** For a run that names none of its own. */
export function workspaceOf({ values, env: { PWD } }: Settings): string | undefined {
  if (values.workspace !== undefined) return values.workspace
  // A shell that came here through a symbolic link prints the link, which only PWD holds.
  const isHere = PWD && isAbsolute(PWD) && existsSync(PWD) && realpathSync(PWD) === process.cwd()
  return (isHere && defaultWorkspace(PWD)) || defaultWorkspace(process.cwd())
}
