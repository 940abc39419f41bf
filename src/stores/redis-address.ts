// No message here quotes the URL: it may hold a password.
import { UsageError } from '../errors.ts'

export interface RedisAddress {
  nodes: { host: string; port: number }[]
  cluster: boolean
  tls: boolean
  username: string | undefined
  password: string | undefined
  db: number
  /** Ends with a slash. */
  prefix: string
  /** Opens the same store again, given the password. */
  location: string
}

// `URL` takes neither several hosts nor a password with a bare "/" or "#".
const ADDRESS =
  /^(?<scheme>[^:]+):\/\/(?:(?<user>[^:]*?)(?::(?<secret>.*))?@)?(?<hosts>[^/?]+)(?:\/(?<db>\d*))?(?:\?prefix=(?<prefix>[\w.:/-]+))?$/
const NODE = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i
const DEFAULT_PREFIX = 'reprise'

export function parseRedisAddress(url: string, subfolder: string | undefined): RedisAddress {
  const parts = ADDRESS.exec(url)?.groups
  if (!parts) throw malformed()
  const scheme = (parts.scheme as string).toLowerCase()
  const cluster = scheme.endsWith('+cluster')
  const nodes = (parts.hosts as string).split(',').map(parseNode)
  const db = Number(parts.db ?? 0)
  if (!cluster && nodes.length > 1) throw new UsageError('Several Redis hosts need redis+cluster://.')
  if (cluster && db !== 0)
    throw new UsageError('A Redis cluster has no numbered databases. Use ?prefix=NAME.')
  const base = parts.prefix?.replace(/\/+$/, '') || DEFAULT_PREFIX
  const prefix = subfolder ? `${base}/${subfolder}` : base
  // As in redis-cli, a lone word before the "@" is the password.
  const [user, secret] = parts.secret === undefined ? [undefined, parts.user] : [parts.user, parts.secret]
  const tail = (db ? `/${db}` : '') + (prefix === DEFAULT_PREFIX ? '' : `?prefix=${prefix}`)
  return {
    nodes,
    cluster,
    tls: scheme.startsWith('rediss'),
    username: decode(user),
    password: decode(secret) ?? (process.env.REPRISE_REDIS_PASSWORD?.trim() || undefined),
    db,
    prefix: `${prefix}/`,
    location: `${scheme}://${user ? `${user}:@` : ''}${parts.hosts}${tail}`,
  }
}

function parseNode(text: string): RedisAddress['nodes'][number] {
  const [, bracketed, host = bracketed, port = '6379'] = NODE.exec(text) ?? []
  if (!host || Number(port) > 65535) throw malformed()
  return { host, port: Number(port) }
}

function decode(text: string | undefined): string | undefined {
  try {
    return text ? decodeURIComponent(text) : undefined
  } catch {
    throw new UsageError('The Redis user or password has a bare "%". Write it as %25.')
  }
}

function malformed(): UsageError {
  return new UsageError('A Redis cache is written redis://[USER:PASSWORD@]HOST[:PORT][/DB][?prefix=NAME].')
}
