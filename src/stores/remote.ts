import { clearInterval, setInterval } from 'node:timers'
import type { Backend, Page } from './backend.ts'
import { Outages } from './outages.ts'
import {
  CLAIM_HEARTBEAT_MS,
  type Claim,
  checkName,
  type Shelf,
  type Store,
  type StoredItem,
} from './store.ts'

/** Stands for the name in a call that has none. */
const ANY_NAME = `answers/${'0'.repeat(64)}`
/** The longest that a request waits for something that it can do without. */
const COURTESY_MS = 400
const PAGES_FOR_EMPTINESS = 8
const EVICTION_CHECK_MS = 10_000

/** A store on a server of any kind. */
export class RemoteStore implements Store {
  readonly location: string
  private readonly backend: Backend
  private readonly outages: Outages
  private readonly releases = new Set<Promise<void>>()
  private evictions = { count: 0, checkedAt: -Infinity }

  constructor(backend: Backend) {
    this.location = backend.location
    this.backend = backend
    this.outages = new Outages(backend)
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    return this.outages.call('read', checkName(name), () => this.backend.get(name))
  }

  async has(name: string): Promise<boolean> {
    return this.outages.call('read', checkName(name), () => this.backend.has(name))
  }

  async add(name: string, bytes: Uint8Array): Promise<boolean> {
    const add = async (isRepeat: boolean): Promise<boolean> => {
      if (await this.backend.add(name, bytes)) return true
      // The first attempt may have landed, with only its reply lost.
      const stored = isRepeat && (await this.backend.get(name))
      return Boolean(stored && Buffer.compare(stored, bytes) === 0)
    }
    return this.outages.call('write', checkName(name), add, bytes.length)
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    return this.outages.call('write', checkName(name), () => this.backend.put(name, bytes), bytes.length)
  }

  async delete(name: string): Promise<void> {
    return this.outages.call('write', checkName(name), () => this.backend.delete(name))
  }

  async claim(name: string): Promise<Claim | undefined> {
    const lease = this.backend.lease(checkName(name))
    let taking: Promise<boolean> | undefined
    // One at a time, so that a late heartbeat cannot revive a released claim.
    const take = (): Promise<boolean> =>
      (taking ??= this.outages.call('write', name, () => lease.take()).finally(() => (taking = undefined)))
    if (!(await take())) return undefined

    let isOurs = true
    const held = async (): Promise<boolean> => {
      if (isOurs && !(await take())) isOurs = false
      return isOurs
    }
    const heartbeat = setInterval(() => void held().catch(ignore), CLAIM_HEARTBEAT_MS).unref()
    const drop = async (): Promise<void> => {
      await taking
      await this.outages.call('write', name, () => lease.drop())
    }
    return {
      held,
      release: async () => {
        clearInterval(heartbeat)
        if (!isOurs) return
        isOurs = false
        const release: Promise<void> = drop()
          .catch(ignore)
          .finally(() => this.releases.delete(release))
        this.releases.add(release)
        await briefly(release, undefined)
      },
    }
  }

  async *list(shelf: Shelf): AsyncIterable<StoredItem> {
    for await (const { items } of this.pages(shelf)) yield* items
  }

  isEmpty(): Promise<boolean> {
    const look = async (): Promise<boolean> => {
      let seen = 0
      for await (const { items, next } of this.pages('answers')) {
        if (items.length > 0 || (next && ++seen === PAGES_FOR_EMPTINESS)) return false
      }
      return true
    }
    return briefly(look(), false)
  }

  async warning(): Promise<string | undefined> {
    const { backend, evictions } = this
    const ask = backend.evictions?.bind(backend)
    if (!ask || performance.now() - evictions.checkedAt < EVICTION_CHECK_MS) return undefined
    evictions.checkedAt = performance.now()
    const before = evictions.count
    evictions.count = await this.outages.call('survey', ANY_NAME, ask).catch(() => before)
    if (evictions.count <= before) return undefined
    const remedy = 'Give it more memory, or prune it.'
    return `The cache at ${this.location} has evicted entries, which are then paid for again. ${remedy}`
  }

  async close(): Promise<void> {
    await Promise.all(this.releases)
    this.outages.close()
    this.backend.close()
  }

  private async *pages(shelf: Shelf): AsyncIterable<Page> {
    for (let next: Page['next'] = () => this.backend.firstPage(shelf); next; ) {
      const page: Page = await this.outages.call('survey', ANY_NAME, next)
      yield page
      next = page.next
    }
  }
}

async function briefly<Result>(work: Promise<Result>, otherwise: Result): Promise<Result> {
  let timer: NodeJS.Timeout | undefined
  const late = new Promise<Result>((resolve) => (timer = setTimeout(resolve, COURTESY_MS, otherwise)))
  return Promise.race([work, late]).finally(() => clearTimeout(timer))
}

function ignore(): void {}
