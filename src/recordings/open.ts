import { UsageError } from '../errors.ts'
import { openStore } from '../stores/open.ts'
import type { Store } from '../stores/store.ts'
import type { Recordings } from './recordings.ts'
import { StoreRecordings } from './store-recordings.ts'

/** `cache` is what `--cache` takes, or a user's own store. Opening reads nothing, except for a MAS file. */
export async function openRecordings(cache: string | Store, namespace?: string): Promise<Recordings> {
  const isMasFile = typeof cache === 'string' && /\.json$/i.test(cache) && !cache.includes('://')
  if (!isMasFile) return new StoreRecordings(await openStore(cache, namespace))
  if (namespace) throw new UsageError('A MAS file has no namespaces. Use one file for each.')
  const { MasRecordings } = await import('./mas-file/mas-recordings.ts')
  return new MasRecordings(cache)
}
