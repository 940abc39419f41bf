import { UsageError } from '../errors.ts'

export const MODES = ['read-write', 'read', 'record', 'strict', 'off'] as const
export type Mode = (typeof MODES)[number]

/** `source` names the flag, variable or header in an error. */
export function parseMode(text: string, source = 'The mode'): Mode {
  const mode = MODES.find((each) => each === text.trim().toLowerCase())
  if (mode) return mode
  throw new UsageError(
    `${source} must be one of ${MODES.join(', ')}, not ${JSON.stringify(text.slice(0, 40))}.`,
  )
}

export function reads(mode: Mode): boolean {
  return mode !== 'record' && mode !== 'off'
}

export function writes(mode: Mode): boolean {
  return mode === 'read-write' || mode === 'record'
}
