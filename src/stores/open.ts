import { join } from 'node:path'
import { UsageError } from '../errors.ts'
import type { Backend } from './backend.ts'
import { DirectoryStore } from './directory.ts'
import type { Store } from './store.ts'

export const NAMESPACE = /^[a-z0-9][a-z0-9_-]{0,63}$/
export const NAMESPACE_RULE = 'A namespace is up to 64 lower-case letters, digits, "-" and "_".'

/** In quotes, short of a slash or without its scheme. As a directory it would share nothing, and show its password. */
const MISTYPED_URL =
  /^(?:["'][\w+]+:\/\/|(?:rediss?|s3)(?:\+cluster)?(?::|\/\/)|[^/\\]*:[^/\\]*@|[\w.-]+:\d+(?:\/\d*)?$)/i

/** Opening reads nothing and connects to nothing: that waits for the first call. */
export async function openStore(cache: string | Store, namespace?: string): Promise<Store> {
  if (namespace !== undefined && !NAMESPACE.test(namespace)) throw new UsageError(NAMESPACE_RULE)
  if (typeof cache !== 'string') {
    if (namespace)
      throw new UsageError('A namespace cannot be used with your own store. Put a prefix in the store.')
    return cache
  }
  const subfolder = namespace && `namespaces/${namespace}`
  const url = cache.trim()
  const scheme = /^([a-z][a-z0-9+.-]+):\/\//i.exec(url)?.[1]?.toLowerCase()
  if (!scheme && MISTYPED_URL.test(url)) {
    const remedy =
      'Write redis://HOST or s3://BUCKET, with no quotes in the value, or ./NAME for a directory.'
    throw new UsageError(`The cache looks like a server's address, but is not a URL. ${remedy}`)
  }
  if (!scheme) return new DirectoryStore(subfolder ? join(cache, subfolder) : cache)
  const Kind = await backendFor(scheme)
  return new (await import('./remote.ts')).RemoteStore(new Kind(url, subfolder))
}

async function backendFor(scheme: string): Promise<new (url: string, subfolder?: string) => Backend> {
  if (/^rediss?(?:\+cluster)?$/.test(scheme)) return (await import('./redis.ts')).RedisBackend
  if (scheme === 's3') return (await import('./s3.ts')).S3Backend
  const kinds = 'a directory, redis://, rediss://, redis+cluster://, rediss+cluster:// or s3://'
  throw new UsageError(`${scheme}:// is not a kind of cache. Give ${kinds}.`)
}
