import { join } from 'node:path'
import { UsageError } from '../errors.ts'
import { DirectoryStore } from './directory.ts'
import type { Store } from './store.ts'

/** Opening reads nothing and connects to nothing: that waits for the first call. */
export async function openStore(cache: string | Store, namespace?: string): Promise<Store> {
  if (namespace !== undefined && !/^[a-z0-9][a-z0-9_-]{0,63}$/.test(namespace)) {
    throw new UsageError('A namespace is up to 64 lower-case letters, digits, "-" and "_".')
  }
  if (typeof cache !== 'string') {
    if (namespace)
      throw new UsageError('A namespace cannot be used with your own store. Put a prefix in the store.')
    return cache
  }
  const scheme = /^([a-z][a-z0-9+.-]+):\/\//i.exec(cache)?.[1]
  if (!scheme) return new DirectoryStore(namespace ? join(cache, 'namespaces', namespace) : cache)
  throw new UsageError(`${scheme}:// is not a kind of cache. Give a directory.`)
}
