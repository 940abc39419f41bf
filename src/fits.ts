// Checks of what our own files hold. They run at start-up and on hits, where a schema library would cost too much.

export type Check = (value: unknown) => boolean

export const aText: Check = (value) => typeof value === 'string'
export const aNumber: Check = (value) => typeof value === 'number'

export function optional(check: Check): Check {
  return (value) => value === undefined || check(value)
}

export function listOf(check: Check): Check {
  return (value) => Array.isArray(value) && value.every(check)
}

export function mapOf(check: Check): Check {
  return (value) => isObject(value) && Object.values(value).every(check)
}

/** Other members may be anything. */
export function anObject(members: Record<string, Check>): Check {
  const checks = Object.entries(members)
  return (value) => isObject(value) && checks.every(([name, check]) => check(value[name]))
}

/** For `anObject`: several members that are alike. */
export function alike(check: Check, ...names: string[]): Record<string, Check> {
  return Object.fromEntries(names.map((name) => [name, check]))
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}
