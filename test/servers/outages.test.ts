import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { eventually, listed, nameOf, open } from '../stores/contract.ts'
import {
  contentsOf,
  openaiChat,
  type Proxy,
  ROOT,
  reprise,
  runCalls,
  serve,
  startProvider,
  type Turn,
  tempDir,
} from '../support/index.ts'
import { startCluster, startTlsValkey, startValkey } from './servers.ts'

const name = nameOf('one')
const value = Buffer.from('value')
const river = openaiChat.request('Name a river')

/** Each answer names its question, and is never given twice. */
const echoProvider = () =>
  startProvider(({ json }, index) => ({
    text: `${json.messages.at(-1).content} is answered by call ${index}.`,
  }))

test('under load, a killed proxy and a restarted and frozen store cost no right answer or kept entry', async () => {
  const valkey = await startValkey(() => ['--appendonly', 'yes', '--appendfsync', 'always'])
  const provider = await echoProvider()
  const args = ['--cache', valkey.url, '--log-format', 'json']
  const proxies = await Promise.all([0, 1, 2].map(() => serve({ provider, args })))
  const [victim, ...survivors] = proxies as [Proxy, Proxy, Proxy]
  const ask = (proxy: Proxy, question: number) =>
    proxy.send(openaiChat.request(`Question ${question}`, { stream: true }))

  const delivered: { question: number; key: string; text: string; outcome?: string }[] = []
  let sent = 0
  let isOver = false
  // Each question is asked six times, by clients that overlap.
  const client = async () => {
    while (!isOver && sent < 30_000) {
      const proxy = proxies[sent % proxies.length]!
      const question = Math.floor(sent++ / 6)
      // A cut is an error that the client sees. Whatever arrives whole is checked.
      const answer = await ask(proxy, question).catch(() => undefined)
      if (answer) delivered.push({ question, key: answer.key!, text: answer.text, outcome: answer.outcome })
      await sleep(20)
    }
  }
  const clients = Array.from({ length: 12 }, client)
  const more = (count: number, outcome?: string) => {
    const from = delivered.length
    const counted = () => delivered.slice(from).filter((each) => !outcome || each.outcome === outcome)
    return eventually(async () => counted().length >= count)
  }

  try {
    await more(100, 'hit')
    await victim.kill()
    proxies.shift()
    await more(100, 'hit')
    await valkey.kill()
    await more(100, 'miss')
    await valkey.revive()
    await more(100, 'hit')
    valkey.freeze()
    await more(100, 'miss')
    valkey.thaw()
    await more(100, 'hit')
  } finally {
    isOver = true
  }
  await Promise.all(clients)

  for (const { question, text } of delivered) {
    expect(openaiChat.textOf(text)).toMatch(new RegExp(`^Question ${question} is answered by call \\d+\\.$`))
    expect(text).toMatch(/data: \[DONE\]\n\n$/)
  }
  const logs = [await victim.finished, ...(await Promise.all(survivors.map((proxy) => proxy.stop())))]
  const events = logs.flatMap(({ stdout }) => stdout.split('\n').slice(0, -1)).map((line) => JSON.parse(line))
  expect(events.some(({ message }) => message?.includes('did not answer'))).toBe(true)
  expect(events.some(({ message }) => message?.includes('ECONNREFUSED'))).toBe(true)
  const stored = events
    .filter(({ outcome, notStored }) => outcome === 'miss' && !notStored)
    .map(({ key }) => key)
  expect(new Set(stored).size).toBe(stored.length)
  expect(stored.length).toBeGreaterThan(40)

  const strict = await serve({ provider, args: ['--cache', valkey.url, '--mode', 'strict'] })
  const kept = delivered.filter(({ key, outcome }) => outcome === 'hit' || stored.includes(key))
  for (const [question, answers] of Object.entries(groupByQuestion(kept))) {
    const replay = await ask(strict, Number(question))
    expect(replay.outcome).toBe('hit')
    for (const { text, outcome } of answers) if (outcome === 'hit') expect(text).toBe(replay.text)
  }
})

function groupByQuestion<Item extends { question: number }>(items: Item[]) {
  const groups: Record<number, Item[]> = {}
  for (const item of items) (groups[item.question] ??= []).push(item)
  return groups
}

test('with the store frozen, strict blames it and is unready, read-write serves, and both recover', async () => {
  const valkey = await startValkey()
  const provider = await startProvider()
  const open = await serve({ provider, args: ['--cache', valkey.url] })
  const strict = await serve({ provider, args: ['--cache', valkey.url, '--mode', 'strict'] })
  const recorded = await open.send(river)
  valkey.freeze()

  const [live, refused] = await Promise.all([open.send(river), strict.send(river)])
  expect([live.status, live.outcome]).toEqual([200, 'miss'])
  expect([refused.status, refused.headers['x-reprise-error']]).toEqual([400, 'reprise_store'])
  expect(provider.requests).toHaveLength(2)
  await open.printed(/cannot be read: it did not answer/)
  const ready = { path: '/_reprise/ready' }
  expect(await open.send(ready)).toMatchObject({ status: 200, text: '{"ready":true,"store":"down"}' })
  expect((await strict.send(ready)).status).toBe(503)

  valkey.thaw()
  await eventually(async () => (await strict.send(ready)).status === 200)
  expect((await strict.send(river)).text).toBe(recorded.text)
  await eventually(async () => (await open.send(river)).text === recorded.text)
})

test('a server that holds back writes is still read, and only the first write waits', async () => {
  const valkey = await startValkey()
  const store = await open(valkey.url)
  await store.put(name, value)
  await valkey.cli('client', 'pause', '60000', 'write')
  const first = await store.put(nameOf(2), value).catch((error) => error)
  await expect(store.claim(nameOf(3))).rejects.toBe(first)
  // Long enough for the store to be probing.
  for (let i = 0; i < 20; i++) {
    await sleep(60)
    expect(await store.get(name)).toEqual(value)
  }
  await valkey.cli('client', 'unpause')
  await eventually(() => store.add(nameOf(4), value))
})

test('a connection that the server closed costs no call', async () => {
  const valkey = await startValkey()
  const store = await open(valkey.url)
  await store.put(name, value)
  await valkey.cli('client', 'kill', 'type', 'normal')
  expect(await store.get(name)).toEqual(value)
})

test.each([
  ['frozen', 'freeze', 'thaw'],
  ['down', 'kill', 'revive'],
] as const)('one node that is %s leaves the rest of a cluster in use', async (_, fail, mend) => {
  const cluster = await startCluster(['--appendonly', 'yes', '--cluster-require-full-coverage', 'no'])
  const store = await open(cluster.newPlace())
  const names = Array.from({ length: 30 }, (_, i) => nameOf(i))
  for (const each of names) await store.put(each, value)
  const node = cluster.nodes[1]!
  const onNode = Number(await node.cli('dbsize'))
  await node[fail]()

  const readable = async () => {
    let count = 0
    for (const each of names)
      count += await store.get(each).then(
        (bytes) => bytes!.length / value.length,
        () => 0,
      )
    return count
  }
  expect(await readable()).toBe(names.length - onNode)
  await expect(listed(store)).rejects.toThrow(/did not answer|ECONN|closed/)
  expect(await readable()).toBe(names.length - onNode)
  await node[mend]()
  await eventually(async () => (await readable()) === names.length)
  expect(await eventually(() => listed(store))).toHaveLength(names.length)
})

test('an evicting store is reported, and lost shared turns make no wrong hit', async () => {
  const valkey = await startValkey(() => ['--maxmemory-policy', 'volatile-random'])
  const provider = await startProvider()
  const args = ['--cache', valkey.url]
  const chat = (opening: string): Turn[] => [
    { role: 'user', text: opening },
    { role: 'assistant', text: 'Noted.' },
    { role: 'user', text: 'What did I say?' },
  ]
  const [oak, elm] = [openaiChat.request(chat('oak')), openaiChat.request(chat('elm'))]
  const recorded = await runCalls([oak], { provider, args })
  // Only keys with an expiry can be evicted under this policy.
  await valkey.cli('expire', await valkey.cli('keys', 'reprise/shared/*'), '1000')
  await valkey.cli('config', 'set', 'maxmemory', '1')
  await eventually(async () => (await valkey.cli('keys', 'reprise/shared/*')) === '')

  const full = await runCalls([elm, oak], { provider, args })
  expect(full.answers.map(({ outcome }) => outcome)).toEqual(['miss', 'hit'])
  expect(full.answers[1]!.text).toBe(recorded.answers[0]!.text)
  expect(full.stderr).toContain('has evicted entries')
  expect(full.stderr).toMatch(/NOT STORED.*OOM/)
  expect(full.status).toBe(4)
})

test('a password, right or wrong, reaches no output, log or report', async () => {
  const password = 'marker/p@ss#word'
  const valkey = await startValkey(() => ['--requirepass', password])
  const provider = await startProvider()
  const state = tempDir()
  const place = (secret: string) => valkey.url.replace('//', `//default:${secret}@`)
  const run = (cache: string, env = {}) =>
    runCalls([river], {
      provider,
      cwd: state,
      env: { XDG_STATE_HOME: state, ...env },
      args: ['--cache', cache, '--report', 'report.json'],
    })

  const results = [
    await run(place(encodeURIComponent(password))),
    await run(place(password)),
    await run(valkey.url, { REPRISE_REDIS_PASSWORD: password }),
    await run(place('marker-mistyped')),
    await run(valkey.url),
  ]
  expect(results.map(({ answers, status }) => `${answers[0]!.outcome} ${status}`)).toEqual([
    'miss 0',
    'hit 0',
    'hit 0',
    'miss 4',
    'miss 4',
  ])
  expect(results[3]!.stderr).toContain('WRONGPASS')
  expect(results[4]!.stderr).toContain('REPRISE_REDIS_PASSWORD')
  const why = await reprise(['why'], { env: { XDG_STATE_HOME: state } })
  expect(JSON.stringify([results, why, contentsOf(state)])).not.toContain('marker')
})

test('a database that does not exist is an error, and nothing goes to another', async () => {
  const valkey = await startValkey()
  await expect((await open(`${valkey.url}/99`)).put(name, value)).rejects.toThrow('out of range')
  await (await open(`${valkey.url}/3`)).put(name, value)
  expect([await valkey.cli('dbsize'), await valkey.cli('-n', '3', 'dbsize')]).toEqual(['0', '1'])
})

test('a certificate that is not trusted is refused', async () => {
  const store = await open((await startTlsValkey()).newPlace())
  await expect(store.get(name)).rejects.toThrow('self-signed certificate')
})

test('a new namespace does not scan a large database to see that it is empty', async () => {
  const valkey = await startValkey()
  await valkey.cli('eval', "for i = 1, 50000 do redis.call('set', i, i) end", '0')
  const proxy = await serve({ provider: await startProvider(), args: ['--cache', valkey.url] })
  await proxy.send(river)
  expect(Number(/scan:calls=(\d+)/.exec(await valkey.cli('info', 'commandstats'))![1])).toBeLessThan(10)
})

test('the documented rights are enough for a Redis user, and keep it to its namespace', async () => {
  const valkey = await startValkey()
  const page = readFileSync(join(ROOT, 'docs/stores.md'), 'utf8')
  await valkey.cli(.../^ACL SETUSER .*/m.exec(page)![0].split(' '))
  const place = `${valkey.url.replace('//', '//search:PASSWORD@')}/1`
  const args = ['--cache', place, '--namespace', 'search']
  const { answers, status } = await runCalls([river], { provider: await startProvider(), args })
  expect(status).toBe(0)
  expect(await listed(await open(place, 'search'))).toMatchObject([{ name: `answers/${answers[0]!.key}` }])
  expect(await valkey.cli('acl', 'log')).toBe('')
  await expect((await open(place, 'billing')).get(name)).rejects.toThrow('NOPERM')
})
