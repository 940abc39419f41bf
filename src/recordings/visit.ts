// Going through many files of a cache, in the way that suits its store.
import { DirectoryStore } from '../stores/directory.ts'
import type { Recordings } from './recordings.ts'
import { StoreRecordings } from './store-recordings.ts'

/** Each call to a server is a round trip. */
const AT_ONCE = 16

export type Items<Item> = AsyncIterable<Item> | Iterable<Item>

export function directoryOf(recordings: Recordings): DirectoryStore | undefined {
  const store = recordings instanceof StoreRecordings && recordings.store
  return store instanceof DirectoryStore ? store : undefined
}

/** Stops at the first error. A directory is read synchronously, so visiting several would only hold more in memory. */
export async function visitAll<Item>(
  recordings: Recordings,
  items: Items<Item>,
  visit: (item: Item) => Promise<unknown>,
): Promise<void> {
  const work = async (queue: Items<Item>): Promise<void> => {
    for await (const item of queue) await visit(item)
  }
  if (directoryOf(recordings)) return work(items)
  const queue = (async function* () {
    yield* items
  })()
  const results = await Promise.allSettled(Array.from({ length: AT_ONCE }, () => work(queue)))
  for (const result of results) if (result.status === 'rejected') throw result.reason
}
