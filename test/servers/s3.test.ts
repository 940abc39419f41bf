import { beforeAll, expect, test, vi } from 'vitest'
import { S3Client } from '../../src/stores/s3-client.ts'
import { eventually, listed, nameOf, open, storeContract } from '../stores/contract.ts'
import { cleanUp, openaiChat, runCalls, startProvider } from '../support/index.ts'
import { S3_SECRET, startSeaweed } from './servers.ts'
import { sharedCache } from './shared-cache.ts'

let seaweed: Awaited<ReturnType<typeof startSeaweed>>
beforeAll(async () => {
  seaweed = await startSeaweed()
}, 150_000)
const name = nameOf('one')

storeContract(() => seaweed.newPlace())
sharedCache(() => seaweed.newPlace(), { proxies: 2, requests: 100 })

// SeaweedFS puts the losers of a race for one object to sleep, for longer each time that they meet again.
test('many writers that race for one entry and its claim meet no outage', async () => {
  const place = seaweed.newPlace()
  const stores = await Promise.all(Array.from({ length: 16 }, () => open(place)))
  for (const each of [1, 2, 3].map((seed) => nameOf(seed))) {
    const claims = (await Promise.all(stores.map((store) => store.claim(each)))).filter(Boolean)
    const won = await Promise.all(stores.map((store, i) => store.add(each, Buffer.from(`writer ${i}`))))
    expect([claims.length, won.filter(Boolean).length]).toEqual([1, 1])
    expect(String(await stores[0]!.get(each))).toBe(`writer ${won.indexOf(true)}`)
    await claims[0]!.release()
  }
})

test('a bucket that does not exist is an error, not an empty cache', async () => {
  const store = await open('s3://no-such-bucket/x')
  await expect(store.get(name)).rejects.toThrow('NoSuchBucket')
})

test('a wrong secret is blamed, and shown nowhere', async () => {
  const env = { AWS_SECRET_ACCESS_KEY: `${S3_SECRET}-mistyped` }
  const options = { provider: await startProvider(), env, args: ['--cache', seaweed.newPlace()] }
  const { status, stderr, answers } = await runCalls([openaiChat.request('Name a river')], options)
  expect([status, answers[0]!.status]).toEqual([4, 200])
  expect(stderr).toContain('Check AWS_SECRET_ACCESS_KEY')
  expect(stderr).not.toContain(S3_SECRET)
})

test("a listing leaves out other programs' objects", async () => {
  const place = seaweed.newPlace()
  const store = await open(place)
  await store.put(name, Buffer.from('12'))
  for (const key of ['answers/notes.txt', `${name}.json`]) {
    const path = `${place.split('/').at(-1)}/${key}`
    await new S3Client('cache').send({ method: 'PUT', path, body: Buffer.from('123') })
  }
  expect(await listed(store)).toEqual([{ name, size: 2 }])
})

test('a test that moves the date can still use it', async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date('2001-01-01') })
  cleanUp(() => vi.useRealTimers())
  expect(await (await open(seaweed.newPlace())).add(name, Buffer.from('12'))).toBe(true)
})

test('frozen, it fails calls in bounded time, and is used again once it thaws', async () => {
  const store = await open(seaweed.newPlace())
  await store.put(name, Buffer.from('12'))
  seaweed.freeze()
  cleanUp(seaweed.thaw)
  const first = await store.get(name).catch((error) => error)
  expect(first.message).toContain('did not answer')
  await expect(store.put(name, Buffer.from('34'))).rejects.toBe(first)
  seaweed.thaw()
  expect(String(await eventually(() => store.get(name)))).toBe('12')
})
