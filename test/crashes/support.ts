import { utimesSync } from 'node:fs'
import { dirname, join } from 'node:path'
import fc from 'fast-check'
import { createReprise } from '../../src/index.ts'
import { CacheFiles } from '../../src/recordings/files.ts'
import { openRecordings } from '../../src/recordings/open.ts'
import { verify } from '../../src/recordings/verify.ts'
import { initOf } from '../doors/support.ts'
import { type Call, filesUnder, ROOT, type Turn, tempDir, wires } from '../support/index.ts'

/** CRASH_KILLS is the least number of kills in this folder's tests, and CRASH_SEED picks other moments. */
const SCENARIOS = 7
export const KILLS = Math.ceil(Number(process.env.CRASH_KILLS ?? 21) / SCENARIOS)
export const TIMEOUT = { timeout: 60_000 + KILLS * 10_000 }

/** A kind of cache that processes are killed on. */
export interface Ground {
  title: string
  newPlace(): string
  /** What `die-at.cjs` is to watch. */
  watched(place: string): { DIE_IN: string } | { DIE_PORT: string }
  /** Saves the seconds in which a dead process's claims and locks go stale. */
  letClaimsExpire(place: string): unknown
}

const onDisk = (title: string, name: string): Ground => ({
  title,
  newPlace: () => join(tempDir(), name),
  watched: (place) => ({ DIE_IN: dirname(place) }),
  letClaimsExpire: (place) => letClaimsExpire(dirname(place)),
})

export const DIRECTORY = onDisk('a directory', 'cache')
export const MAS_FILE = onDisk('a MAS file', 'cache.json')

/** Gives seeded whole numbers from 1 to `most`. */
export function dice() {
  const seed = Number(process.env.CRASH_SEED ?? 7411)
  const numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 20 * KILLS + 100 })
  let used = 0
  return (most: number) => 1 + (numbers[used++ % numbers.length]! % Math.ceil(most))
}

/** The environment of a process that dies at that change to the cache. */
export const dying = (ground: Ground, place: string, change?: number) => ({
  NODE_OPTIONS: `--require "${join(ROOT, 'test/crashes/die-at.cjs')}"`,
  DIE_AT: change?.toString(),
  ...ground.watched(place),
})

export function letClaimsExpire(folder: string) {
  const earlier = new Date(Date.now() - 60_000)
  for (const path of filesUnder(folder)) if (!path.endsWith('.json')) utimesSync(path, earlier, earlier)
}

/** A step of a conversation. Its earlier turns and its long member are shared files. */
export function stepOf(conversation: number, step: number) {
  const wire = wires[conversation % wires.length]!
  const turns = Array.from({ length: step + 1 }, (_, i): Turn[] => [
    { role: 'assistant', text: `Answer ${i}` },
    { role: 'user', text: `Question ${conversation}.${i}` },
  ])
  const extra = { notes: `Notes ${conversation % 3}. `.repeat(300) }
  return { wire, ...wire.request(turns.flat().slice(1), { stream: step % 2 === 0, extra }) }
}

export const addressOf = (provider: { url: string }, { path }: Call) =>
  provider.url + path.replace(/^\/\w+/, '')

/** Each call's answer from a strict replay, or undefined for a miss. */
export async function replay(cache: string, provider: { url: string }, calls: Call[]) {
  const library = createReprise({
    cache,
    mode: 'strict',
    upstream: { '*': provider.url },
    onWarning: () => {},
  })
  const answers: (string | undefined)[] = []
  for (const call of calls) {
    const response = await library.fetch(addressOf(provider, call), initOf(call))
    const text = await response.text()
    if (!response.ok && response.headers.get('x-reprise-error') !== 'reprise_miss') throw new Error(text)
    answers.push(response.ok ? text : undefined)
  }
  await library.close()
  return answers
}

/** The kinds of what `reprise verify` finds. */
export async function findingsIn(cache: string) {
  const recordings = await openRecordings(cache)
  const { findings } = await verify(await CacheFiles.of(recordings))
  await recordings.close()
  return findings.map(({ kind }) => kind)
}

/** An entry is written before its shared files. A hit does not need them, and the next writer adds them. */
export const damageIn = async (cache: string) =>
  (await findingsIn(cache)).filter((kind) => kind !== 'missing-shared')

/** Counts where the kills landed, and prints that in a long run. */
export function tally(title: string) {
  const counts: Record<string, number> = {}
  return {
    counts,
    add: (name: string) => (counts[name] = (counts[name] ?? 0) + 1),
    print: () => process.env.CRASH_KILLS && process.stdout.write(`${title}: ${JSON.stringify(counts)}\n`),
  }
}
