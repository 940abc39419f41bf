// What every store must do. Each test gets a new, empty place from `newPlace`.
import { createHash, randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { openStore } from '../../src/stores/open.ts'
import { CLAIM_STALE_MS, type Shelf, type Store } from '../../src/stores/store.ts'
import { cleanUp, openaiChat, serve, startProvider } from '../support/index.ts'

export const nameOf = (seed: unknown, shelf = 'answers') =>
  `${shelf}/${createHash('sha256').update(String(seed)).digest('hex')}`

export async function open(place: string, namespace?: string) {
  const store = await openStore(place, namespace)
  cleanUp(() => store.close())
  return store
}

export async function listed(store: Store, shelf: Shelf = 'answers') {
  const items = []
  for await (const { name, size } of store.list(shelf)) items.push({ name, size })
  return items.sort((a, b) => a.name.localeCompare(b.name))
}

const bytes = (text: string) => Buffer.from(text)
const textAt = async (store: Store, name: string) => Buffer.from((await store.get(name))!).toString()

export function storeContract(newPlace: () => string) {
  const name = nameOf('one')

  test('an absent name reads as absent, and deleting it is no error', async () => {
    const store = await open(newPlace())
    await store.delete(name)
    expect([await store.get(name), await store.has(name), await listed(store)]).toEqual([
      undefined,
      false,
      [],
    ])
  })

  test('add keeps the first value, put replaces it and delete removes it', async () => {
    const store = await open(newPlace())
    expect([await store.add(name, bytes('first')), await store.add(name, bytes('second'))]).toEqual([
      true,
      false,
    ])
    expect([await textAt(store, name), await store.has(name)]).toEqual(['first', true])
    await store.put(name, bytes('third'))
    expect(await textAt(store, name)).toBe('third')
    await store.delete(name)
    expect(await store.get(name)).toBeUndefined()
  })

  test.each([0, 256, 6_000_000])('%i bytes of any value come back the same', async (size) => {
    const store = await open(newPlace())
    const value = new Uint8Array(randomBytes(size + 3)).subarray(3)
    await store.put(name, value)
    expect(Buffer.compare((await store.get(name))!, value)).toBe(0)
    expect(await listed(store)).toEqual([{ name, size }])
  })

  test('of writers that race, one wins, and its value stays', async () => {
    const place = newPlace()
    const stores = await Promise.all([0, 1, 2].map(() => open(place)))
    const won = await Promise.all(stores.map((store, i) => store.add(name, bytes(`writer ${i}`))))
    expect(won.filter(Boolean)).toHaveLength(1)
    expect(await textAt(stores[0]!, name)).toBe(`writer ${won.indexOf(true)}`)
  })

  test('a listing gives every name of one shelf, over several pages, and no claim', async () => {
    const store = await open(newPlace())
    const names = Array.from({ length: 1100 }, (_, i) => nameOf(i) + (i % 2 ? `-${i}` : ''))
    for (let i = 0; i < names.length; i += 10)
      await Promise.all(names.slice(i, i + 10).map((each) => store.put(each, bytes('1234'))))
    await store.put(nameOf(1, 'shared'), bytes('12'))
    const claim = await store.claim(name)
    expect((await listed(store)).map((item) => item.name).sort()).toEqual(names.sort())
    expect(await listed(store, 'shared')).toEqual([{ name: nameOf(1, 'shared'), size: 2 }])
    await claim!.release()
  })

  test('namespaces share neither values nor claims, and each location opens its own again', async () => {
    const place = newPlace()
    const stores = await Promise.all([undefined, 'a', 'ab', 'answers'].map((each) => open(place, each)))
    const claims = []
    for (const [i, store] of stores.entries()) {
      expect(await store.add(name, bytes(`${i}`))).toBe(true)
      claims.push(await store.claim(name))
    }
    for (const [i, store] of stores.entries()) {
      expect(await listed(store)).toEqual([{ name, size: 1 }])
      expect(await textAt(await open(store.location), name)).toBe(`${i}`)
      await claims[i]!.release()
    }
  })

  test.each(['answers/../x', 'answers/*', `other/${'0'.repeat(64)}`])(
    '%s is refused as a name',
    async (bad) => {
      const store = await open(newPlace())
      for (const call of [store.get(bad), store.put(bad, bytes('')), store.claim(bad), store.delete(bad)])
        await expect(call).rejects.toThrow('is not the name of a stored item')
    },
  )

  test('a claim has one holder, outlives the stale time, and is free once released', async () => {
    const place = newPlace()
    const stores = await Promise.all([0, 1, 2].map(() => open(place)))
    const claims = (await Promise.all(stores.map((store) => store.claim(name)))).filter(Boolean)
    expect(claims).toHaveLength(1)
    await sleep(CLAIM_STALE_MS + 1500)
    expect(await stores[1]!.claim(name)).toBeUndefined()
    expect(await claims[0]!.held()).toBe(true)
    await claims[0]!.release()
    expect(await claims[0]!.held()).toBe(false)
    const next = await eventually(() => stores[1]!.claim(name))
    await claims[0]!.release()
    expect(await stores[2]!.claim(name)).toBeUndefined()
    await next.release()
  })

  test("a stopped holder's claim is taken over, and its late answer is not delivered", async () => {
    const provider = await startProvider(async (_, index) => {
      if (index === 0) holder.child.kill('SIGSTOP')
      return { text: `answer ${index}` }
    })
    const args = ['--cache', newPlace()]
    const [holder, other] = await Promise.all([serve({ provider, args }), serve({ provider, args })])
    const call = openaiChat.request('Name a river', { stream: true })
    const stalled = holder.send(call).then(
      () => 'whole',
      () => 'cut',
    )
    await provider.received(1)
    expect(openaiChat.textOf((await other.send(call)).text)).toBe('answer 1')
    holder.child.kill('SIGCONT')
    expect(await stalled).toBe('cut')
    expect(openaiChat.textOf((await holder.send(call)).text)).toBe('answer 1')
  })
}

/** Repeats `attempt` until it gives something without throwing. */
export async function eventually<Result>(attempt: () => Promise<Result>, limitMs = 40_000) {
  for (const deadline = Date.now() + limitMs; ; await sleep(50)) {
    const result = await attempt().catch((error) => {
      if (Date.now() > deadline) throw error
    })
    if (result) return result
    if (Date.now() > deadline) throw new Error(`Nothing came of ${attempt.toString()}`)
  }
}
