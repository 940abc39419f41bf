import { randomUUID } from 'node:crypto'
import type { Redis } from 'ioredis'
import { asBuffer } from '../key/body.ts'
import type { Access, Backend, Lease, Page } from './backend.ts'
import { parseRedisAddress } from './redis-address.ts'
import { RedisConnection } from './redis-connection.ts'
import { CLAIM_STALE_MS, isName, type Shelf } from './store.ts'

/** A claim that expired or was evicted has no rival, so its holder gets it back. */
const TAKE = `local holder = redis.call('get', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('set', KEYS[1], ARGV[1], 'px', ARGV[2])
return 1`
const DROP = `if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end`
const KEYS_PER_SCAN = 1000

/** Redis or Valkey, single or a cluster. Each item is one string, at `<prefix>/<name>`. */
export class RedisBackend implements Backend {
  readonly location: string
  private readonly prefix: string
  /** A connection answers in order, so a scan, or a large or held-back write, would otherwise delay every hit. */
  private readonly connections: Record<Access, RedisConnection>

  constructor(url: string, subfolder?: string) {
    const address = parseRedisAddress(url, subfolder)
    this.location = address.location
    this.prefix = address.prefix
    const connection = (): RedisConnection => new RedisConnection(address)
    this.connections = { read: connection(), write: connection(), survey: connection() }
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    return (await this.connections.read.run((redis) => redis.getBuffer(this.keyOf(name)))) ?? undefined
  }

  async has(name: string): Promise<boolean> {
    return (await this.connections.read.run((redis) => redis.exists(this.keyOf(name)))) === 1
  }

  async add(name: string, bytes: Uint8Array): Promise<boolean> {
    return (
      (await this.connections.write.run((redis) => redis.set(this.keyOf(name), asBuffer(bytes), 'NX'))) ===
      'OK'
    )
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    await this.connections.write.run((redis) => redis.set(this.keyOf(name), asBuffer(bytes)))
  }

  async delete(name: string): Promise<void> {
    await this.connections.write.run((redis) => redis.del(this.keyOf(name)))
  }

  lease(name: string): Lease {
    const holder = randomUUID()
    const run = (script: string): Promise<unknown> =>
      this.connections.write.run((redis) =>
        redis.eval(script, 1, this.keyOf(`claims/${name}`), holder, CLAIM_STALE_MS),
      )
    return { take: async () => (await run(TAKE)) === 1, drop: () => run(DROP) }
  }

  async firstPage(shelf: Shelf): Promise<Page> {
    return this.page(shelf, await this.connections.survey.primaries(), '0')
  }

  async evictions(): Promise<number> {
    const nodes = await this.connections.survey.primaries()
    const stats = await this.connections.survey.run(() =>
      Promise.all(nodes.map((node) => node.info('stats'))),
    )
    return stats.reduce((sum, text) => sum + Number(/^evicted_keys:(\d+)/m.exec(text)?.[1] ?? 0), 0)
  }

  shardOf(name: string, access: Access): string {
    return this.connections[access].shardOf(this.keyOf(name))
  }

  bytesReceived(name: string, access: Access): number {
    return this.connections[access].socketFor(this.keyOf(name))?.bytesRead ?? 0
  }

  abandon(name: string, access: Access): void {
    if (access === 'survey') this.connections.survey.close()
    else this.connections[access].socketFor(this.keyOf(name))?.destroy()
  }

  close(): void {
    for (const connection of Object.values(this.connections)) connection.close()
  }

  /** A cluster places a key by what is in braces, so an entry and its claim share a node. */
  private keyOf(name: string): string {
    const idStart = name.lastIndexOf('/') + 1
    return `${this.prefix}${name.slice(0, idStart)}{${name.slice(idStart)}}`
  }

  private page(shelf: Shelf, nodes: Redis[], from: string): Promise<Page> {
    return this.connections.survey.run(async (redis) => {
      // A single server may have been connected to anew since the last page.
      const node = redis.isCluster ? (nodes[0] as Redis) : redis
      const start = `${this.prefix}${shelf}/{`
      const [cursor, keys] = await node.scan(from, 'MATCH', `${start}*}`, 'COUNT', KEYS_PER_SCAN)
      const names = keys.map((key) => `${shelf}/${key.slice(start.length, -1)}`).filter(isName)
      const sizes = await Promise.all(names.map((name) => redis.strlen(this.keyOf(name))))
      const rest = cursor === '0' ? nodes.slice(1) : nodes
      return {
        items: names.map((name, i) => ({ name, size: sizes[i] as number })),
        next: rest.length > 0 ? () => this.page(shelf, rest, cursor) : undefined,
      }
    })
  }
}
