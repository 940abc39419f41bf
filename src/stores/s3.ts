import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { UsageError } from '../errors.ts'
import type { Backend, Lease, Page } from './backend.ts'
import { S3Client, type S3Reply, type S3Request } from './s3-client.ts'
import { CLAIM_STALE_MS, isName, type Shelf, type StoredItem } from './store.ts'

const ADDRESS = /^s3:\/\/([\w.-]+)((?:\/+(?!\.+(?:\/|$))[\w.=-]+)*)\/*$/i
const IF_ABSENT = { 'if-none-match': '*' }
/** A creation that is unanswered for one to two times this long is sent again, unless that costs much. */
const PATIENCE_MS = 400
const LARGEST_RESENT = 2 ** 20

/** Objects are laid out like the directory store's files, so either can be synchronised to the other. */
export class S3Backend implements Backend {
  readonly location: string
  private readonly prefix: string
  private readonly client: S3Client
  private honoursConditions = false

  constructor(url: string, subfolder = '') {
    const [, bucket, path] = ADDRESS.exec(url) ?? []
    if (!bucket) {
      const form = 's3://BUCKET/PREFIX, in letters, digits and ".", "_", "=", "-"'
      throw new UsageError(`An S3 cache is written ${form}. Credentials go in the AWS variables.`)
    }
    const folders = `${path}/${subfolder}`.split('/').filter(Boolean)
    this.prefix = folders.map((folder) => `${folder}/`).join('')
    this.location = `s3://${[bucket, ...folders].join('/')}`
    this.client = new S3Client(bucket)
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    const { status, body } = await this.send(name, { method: 'GET', expect: [404] })
    return status === 404 ? undefined : body
  }

  async has(name: string): Promise<boolean> {
    return (await this.send(name, { method: 'HEAD', expect: [404] })).status !== 404
  }

  async add(name: string, body: Uint8Array): Promise<boolean> {
    return (await this.create(name, this.keyOf(name), body)).status < 300
  }

  async put(name: string, body: Uint8Array): Promise<void> {
    await this.send(name, { method: 'PUT', body })
  }

  async delete(name: string): Promise<void> {
    await this.send(name, { method: 'DELETE', expect: [404] })
  }

  /** An object that its holder keeps rewriting. Every write is conditional on what the writer last saw. */
  lease(name: string): Lease {
    const path = `${this.prefix}tmp/${name.replace('/', '-')}.claim`
    const holder = Buffer.from(randomUUID())
    let ours: { etag: string; since: number } | undefined
    const read = (): Promise<S3Reply> => this.send(name, { method: 'GET', path, expect: [404] })
    const write = async (etag?: string): Promise<boolean> => {
      const since = performance.now()
      const { status, headers } = await (etag === undefined
        ? this.create(name, path, holder)
        : this.send(name, {
            method: 'PUT',
            path,
            headers: { 'if-match': etag },
            body: holder,
            expect: [404, 412],
          }))
      ours = status < 300 ? { etag: headers.etag ?? '', since } : undefined
      if (ours && !this.honoursConditions) await this.checkConditions(name, path, holder)
      return ours !== undefined
    }
    return {
      async take() {
        if (ours && (await write(ours.etag))) return true
        // Waiters only read, which is cheaper and does not contend with the holder.
        const { status, headers, body } = await read()
        if (status === 404) return write()
        const age = Date.parse(headers.date ?? '') - Date.parse(headers['last-modified'] ?? '')
        return (body.equals(holder) || age > CLAIM_STALE_MS) && write(headers.etag ?? '')
      },
      drop: async () => {
        // Not every server has a conditional delete, but nobody takes over a fresh claim.
        const isFresh = ours && performance.now() - ours.since < CLAIM_STALE_MS / 2
        if (isFresh || (await read()).body.equals(holder))
          await this.send(name, { method: 'DELETE', path, expect: [404] })
      },
    }
  }

  firstPage(shelf: Shelf): Promise<Page> {
    return this.page(shelf)
  }

  bytesReceived(name: string): number {
    return this.client.requestsFor(name).reduce((sum, { socket }) => sum + (socket?.bytesRead ?? 0), 0)
  }

  abandon(name: string): void {
    for (const request of this.client.requestsFor(name)) request.destroy()
  }

  close(): void {
    this.client.close()
  }

  private keyOf(name: string): string {
    return this.prefix + name.replace(/\/(..)/, '/$1/$1') + '.json'
  }

  private send(name: string, request: Omit<S3Request, 'path'> & { path?: string }): Promise<S3Reply> {
    return this.client.send({ path: this.keyOf(name), name, ...request })
  }

  private putIfAbsent(name: string, path: string, body: Uint8Array): Promise<S3Reply> {
    return this.send(name, { method: 'PUT', path, headers: IF_ABSENT, body, expect: [412] })
  }

  /**
   * SeaweedFS puts the losers of a race for one object to sleep for seconds, again and again while they wake
   * together. That would pass for an outage, whereas a request at another moment is answered at once.
   */
  private async create(name: string, path: string, body: Uint8Array): Promise<S3Reply> {
    const first = this.putIfAbsent(name, path, body)
    if (body.length > LARGEST_RESENT) return first
    const patience = sleep(PATIENCE_MS * (1 + Math.random()), undefined, { ref: false })
    const prompt = await Promise.race([first, patience])
    if (prompt) return prompt
    const reply = await Promise.race([first, this.putIfAbsent(name, path, body)])
    if (reply.status < 300) return reply
    // It may have lost to its own twin.
    const stored = await this.send(name, { method: 'GET', path, expect: [404] })
    return stored.body.equals(body) ? stored : reply
  }

  /** A server that would create a claim twice lets two writers pay for an entry, and one replace the other's. */
  private async checkConditions(name: string, path: string, holder: Buffer): Promise<void> {
    this.honoursConditions = (await this.putIfAbsent(name, path, holder)).status === 412
    if (this.honoursConditions) return
    await this.send(name, { method: 'DELETE', path, expect: [404] })
    throw new Error('the server ignores If-None-Match on PUT. It must support conditional writes')
  }

  private async page(shelf: Shelf, token?: string): Promise<Page> {
    const from = token ? `&continuation-token=${encodeURIComponent(token)}` : ''
    const path = `?list-type=2&prefix=${encodeURIComponent(`${this.prefix}${shelf}/`)}${from}`
    const xml = (await this.client.send({ method: 'GET', path })).body.toString()
    if (!xml.includes('<ListBucketResult'))
      throw new Error('its answer is not an S3 listing. Check AWS_ENDPOINT_URL')
    const items = xml.split('<Contents>').flatMap((object): StoredItem[] => {
      const key = element(object, 'Key') ?? ''
      const name = `${shelf}/${key.slice(key.lastIndexOf('/') + 1, -'.json'.length)}`
      if (!isName(name) || this.keyOf(name) !== key) return []
      const modified = Date.parse(element(object, 'LastModified') ?? '')
      return [{ name, size: Number(element(object, 'Size')), modified }]
    })
    const next = element(xml, 'IsTruncated') === 'true' && element(xml, 'NextContinuationToken')
    return { items, next: next ? () => this.page(shelf, next) : undefined }
  }
}

/** Our keys and the servers' tokens hold nothing that XML escapes. */
function element(xml: string, name: string): string | undefined {
  return new RegExp(`<${name}>([^<]*)<`).exec(xml)?.[1]
}
