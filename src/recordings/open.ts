import { openStore } from '../stores/open.ts'
import type { Store } from '../stores/store.ts'
import type { Recordings } from './recordings.ts'
import { StoreRecordings } from './store-recordings.ts'

/** `cache` is what `--cache` takes, or a user's own store. Opening reads nothing. */
export async function openRecordings(cache: string | Store, namespace?: string): Promise<Recordings> {
  return new StoreRecordings(await openStore(cache, namespace))
}
