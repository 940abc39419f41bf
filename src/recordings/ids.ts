// From what people type to the ids of entries.
import { UsageError } from '../errors.ts'
import { isName } from '../stores/store.ts'
import { entryId } from './entry.ts'
import type { CacheFiles } from './files.ts'

export const KEY_LENGTH = 64
const SHOWN_LENGTH = 12
const DRAWS_AT_ONCE = 16

export function splitId(id: string): { key: string; draw: number } {
  return { key: id.slice(0, KEY_LENGTH), draw: Number(id.slice(KEY_LENGTH + 1)) }
}

/** Short enough for a table, and accepted wherever a key is. */
export function shortId(id: string): string {
  return id.slice(0, SHOWN_LENGTH) + id.slice(KEY_LENGTH)
}

/**
 * For each reference, its key's ids in order of draw. One that ends in `-N` means that draw alone.
 * A MAS key means the entries of ours that stand under it.
 */
export async function resolveKeys(
  files: CacheFiles,
  references: string[],
  onProgress?: (done: number) => void,
): Promise<string[][]> {
  const wanted = references.map(parseReference)
  const partial = wanted.filter(({ start }) => start.length < KEY_LENGTH)
  const ids = new Set<string>()
  if (partial.length > 0) {
    let done = 0
    for await (const id of files.ids('answers')) {
      if (partial.some(({ start }) => id.startsWith(start))) ids.add(id)
      onProgress?.(++done)
    }
  }
  for (const { start, draw } of wanted.filter((each) => !partial.includes(each)))
    for (const id of await drawsOf(files, start, draw)) ids.add(id)

  const places = [...(files.source.places?.() ?? [])].filter(([id]) => isName(`answers/${id}`))
  return wanted.map(({ start, draw }, i) => {
    const own = [...ids].filter((id) => id.startsWith(start))
    const under = places.filter(([, key]) => key.startsWith(start))
    const matches = [...new Set([...own, ...under.map(([id]) => id)])].map(splitId)
    const keys = [...new Set([...own.map((id) => splitId(id).key), ...under.map(([, key]) => key)])].sort()
    if (keys.length > 1) {
      const some = keys.slice(0, 3).map(shortId).join(', ')
      throw new UsageError(
        `${keys.length} keys start with "${start}", such as ${some}. Give more of the key.`,
      )
    }
    const chosen = matches.filter((each) => draw === undefined || each.draw === draw)
    if (chosen.length === 0) {
      throw new UsageError(
        `There is no entry "${references[i]}" in ${files.location}. \`reprise ls\` lists the entries.`,
      )
    }
    return chosen
      .sort((a, b) => a.key.localeCompare(b.key) || a.draw - b.draw)
      .map((each) => entryId(each.key, each.draw))
  })
}

/** An entry's file name, or its path, will do as well. */
function parseReference(reference: string): { start: string; draw: number | undefined } {
  const name = /([^/\\]*)\.json$/i.exec(reference)?.[1]?.replace(/^[^-]*$/, '$&-0') ?? reference
  const [, start, draw] = /^([0-9a-f]{4,64})(?:-(\d{1,9}))?$/.exec(name.trim().toLowerCase()) ?? []
  if (start) return { start, draw: draw === undefined ? undefined : Number(draw) }
  const given = JSON.stringify(reference.slice(0, 80))
  throw new UsageError(
    `${given} is not a key. Give at least its first 4 digits, as \`reprise ls\` shows them.`,
  )
}

/** Asks for each draw by name, since listing a large store is slow. */
async function drawsOf(files: CacheFiles, key: string, from = 0): Promise<string[]> {
  const ids: string[] = []
  for (let first = from; ; first += DRAWS_AT_ONCE) {
    const batch = Array.from({ length: DRAWS_AT_ONCE }, (_, i) => entryId(key, first + i))
    const found = await Promise.all(batch.map((id) => files.entry(id)))
    if (!found.some(Boolean)) return ids
    ids.push(...batch.filter((_, i) => found[i]))
  }
}
