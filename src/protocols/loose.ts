// Providers' answers are read without trusting their shape.

export type Loose = Record<string, unknown>

const NOTHING: Loose = Object.freeze({})

const NONE: readonly Loose[] = []

function isObject(value: unknown): value is Loose {
  return typeof value === 'object' && value !== null
}

export function objectOf(value: unknown): Loose {
  return isObject(value) ? value : NOTHING
}

/** Called several times for each event of a stream, so it copies only when it must. */
export function objectsOf(value: unknown): readonly Loose[] {
  if (!Array.isArray(value)) return NONE
  return value.every(isObject) ? value : value.map(objectOf)
}

export function stringOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined
}

export function numberOf(value: unknown): number | undefined {
  return typeof value === 'number' ? value : undefined
}

/** An item's own `index`, or else its position. */
export function indexOf(item: Loose, position: number): number {
  return numberOf(item.index) ?? position
}

/** The sum of the counts that are there. */
export function sumOf(...counts: unknown[]): number {
  return counts.reduce<number>((sum, count) => sum + (numberOf(count) ?? 0), 0)
}
