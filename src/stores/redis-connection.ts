import { isIP } from 'node:net'
import { Cluster, Command, Redis, type RedisOptions } from 'ioredis'
import { messageOf } from '../errors.ts'
import { Hiccup } from './backend.ts'
import type { RedisAddress } from './redis-address.ts'

export type Client = Redis | Cluster

/** What a server says while it starts or fails over. */
const PASSING = /^(?:LOADING|CLUSTERDOWN|MASTERDOWN|READONLY|TRYAGAIN|BUSY) /

/** Connects when it is used, never in the background, and keeps no process alive. */
export class RedisConnection {
  private readonly address: RedisAddress
  private client: Client | undefined
  /** Why a connection ended. Its commands only hear that it did. */
  private cause: Error | undefined

  constructor(address: RedisAddress) {
    this.address = address
  }

  run<Result>(command: (client: Client) => Promise<Result>): Promise<Result> {
    if (!this.client || this.client.status === 'end') this.client = this.connect()
    const { client } = this
    if (client instanceof Redis) batch(client)
    return command(client).catch((error: Error) => {
      // After a failover, the same name leads to the new primary.
      if (error.message.startsWith('READONLY') && client instanceof Redis) client.stream.destroy()
      throw this.explain(error)
    })
  }

  /** Asked anew, since the client forgets a node that it cannot reach. */
  primaries(): Promise<Redis[]> {
    return this.run(async (client) => {
      await client.ping()
      if (client instanceof Redis) return [client]
      await new Promise<void>((resolve, reject) =>
        client.refreshSlotsCache((error) => (error ? reject(error) : resolve())),
      )
      return client.nodes('master')
    })
  }

  shardOf(key: string): string {
    const { client } = this
    if (!(client instanceof Cluster)) return ''
    return client.slots[new Command('get', [key]).getSlot() as number]?.[0] ?? ''
  }

  /** Undefined until there is one. */
  socketFor(key: string): Redis['stream'] | undefined {
    const { client } = this
    if (!(client instanceof Cluster)) return client?.stream
    const shard = this.shardOf(key)
    return client.nodes().find(({ options }) => `${options.host}:${options.port}` === shard)?.stream
  }

  close(): void {
    if (this.client?.status !== 'end') this.client?.disconnect()
    this.client = undefined
  }

  private connect(): Client {
    const { nodes, cluster, tls, username, password, db } = this.address
    const first = nodes[0] as RedisAddress['nodes'][number]
    const options = {
      username,
      password,
      ...(tls && { tls: isIP(first.host) || cluster ? {} : { servername: first.host } }),
      protocol: 2,
      enableReadyCheck: false,
      disableClientInfo: true,
      disconnectTimeout: 0,
    } satisfies RedisOptions
    this.cause = undefined
    if (!cluster) {
      const single = new Redis({
        ...first,
        ...options,
        db,
        retryStrategy: null,
        maintNotifications: 'disabled',
      })
      return this.adopt(single)
    }
    const noteCause = (error: Error): void => void (this.cause = error)
    return new Cluster(nodes, {
      redisOptions: options,
      clusterRetryStrategy: null,
      enableReadyCheck: false,
      maxRedirections: 5,
      retryDelayOnFailover: 20,
      retryDelayOnClusterDown: 20,
      // A certificate names the host, not its address.
      dnsLookup: (host, found) => found(null, host),
    })
      .on('+node', (node: Redis) => this.adopt(node))
      .on('node error', noteCause)
      .on('error', (error: Error) => (this.cause ??= error))
  }

  private adopt(node: Redis): Redis {
    return node
      .on('connect', () => node.stream.unref())
      .on('error', (error: Error) => {
        this.cause = error
        // Refused its database, the client would go on in another.
        if (isReply(error)) node.stream.destroy()
      })
  }

  /** A new error, because the client's own carry a command's arguments. */
  private explain(thrown: Error): Error {
    const error = isReply(thrown) || thrown.message.includes('CLUSTERDOWN') ? thrown : (this.cause ?? thrown)
    const { password } = this.address
    const message = password ? messageOf(error).replaceAll(password, '***') : messageOf(error)
    if (/^(?:NOAUTH|WRONGPASS)/.test(error.message))
      return new Error(
        `${message} Give the password in the URL or in REPRISE_REDIS_PASSWORD, and a user as USER:@HOST`,
      )
    if (message.startsWith('MOVED'))
      return new Error('it is a cluster, so its URL must start with redis+cluster://')
    return isReply(error) && !PASSING.test(error.message) ? new Error(message) : new Hiccup(message)
  }
}

/** Commands that are issued together leave in one packet. No timer, since a user's test may fake those. */
function batch({ stream, status }: Redis): void {
  if (status !== 'ready' || stream.writableCorked) return
  stream.cork()
  void Promise.resolve().then(() => stream.uncork())
}

function isReply(error: Error): boolean {
  return error.name === 'ReplyError'
}
