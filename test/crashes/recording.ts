import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { gate, type Proxy, plainReply, serve, startProvider, streamReply, wires } from '../support/index.ts'
import { damageIn, dice, dying, type Ground, KILLS, replay, stepOf, TIMEOUT, tally } from './support.ts'

const CLIENTS = 5
const STEPS = 4
const KILLS_PER_STORE = 4
const MOST_CALLS = 500
/** From here on a client may act on a stream. */
const ENDING = /"finish_reason":"|"response\.completed"|"stop_reason":"|"finishReason"|"done":true/

/** What a replay of one request may give; undefined stands for a miss. */
type Ledger = Map<
  string,
  { call: ReturnType<typeof stepOf>; allowed: Set<string | undefined>; latest?: string }
>

export function killRecorders(ground: Ground) {
  test(`a recorder that is killed loses no delivered answer in ${ground.title}`, TIMEOUT, async () => {
    const roll = dice()
    const moments = tally(`Recording to ${ground.title}`)
    let ledger: Ledger
    let cache = ''
    const provider = await startProvider((request) => {
      const wire = wires.find((each) => each.serves(request.path.split('?')[0]!))!
      const reply = wire.wantsStream(request) ? streamReply(wire) : plainReply(wire)
      // A call of the last round may still arrive.
      const known = ledger.get(request.headers['x-step'] as string)
      if (known) known.allowed.add((known.latest = [reply.body].flat().join('')))
      // A stream stays open a moment after its last event, in which nothing is stored yet.
      return Array.isArray(reply.body) ? { ...reply, body: [...reply.body, sleep(15)] } : reply
    })

    /** Asks until the proxy dies. */
    async function converse(proxy: Proxy, first: number, onAnswer: () => void) {
      for (let i = 0; i < MOST_CALLS; i++) {
        const [conversation, step] = [first + CLIENTS * Math.floor(i / STEPS), i % STEPS]
        const id = `${conversation}.${step}`
        const known = ledger.get(id) ?? { call: stepOf(conversation, step), allowed: new Set([undefined]) }
        ledger.set(id, known)
        let text = ''
        let isWhole = true
        try {
          const response = await proxy.open({
            ...known.call,
            headers: { ...known.call.headers, 'x-step': id },
          })
          for await (const piece of response.setEncoding('utf8')) text += piece
        } catch {
          isWhole = false
        }
        if (isWhole) expect(known.allowed).toContain(text)
        if (isWhole || (step % 2 === 0 && ENDING.test(text)))
          known.allowed = new Set([...known.allowed].filter((each) => each?.startsWith(text)))
        if (!isWhole) return
        onAnswer()
      }
      throw new Error('The proxy outlived its moment.')
    }

    for (let round = 0; round < KILLS; round++) {
      if (round % KILLS_PER_STORE === 0) [ledger, cache] = [new Map(), ground.newPlace()]
      // Half are killed from outside while answers flow, and half at a change to the cache.
      const isTimed = round % 2 === 1
      // In `record` mode it replaces what earlier rounds stored.
      const mode = round % 3 === 2 ? 'record' : 'read-write'
      const first = mode === 'record' ? 0 : 1000 * (round % KILLS_PER_STORE)
      const env = isTimed ? {} : dying(ground, cache, 10 + roll(150))
      const proxy = await serve({ provider, env, args: ['--cache', cache, '--mode', mode] })

      const enough = gate()
      let [answersLeft, delay] = [roll(15), roll(8)]
      if (isTimed) void enough.passed.then(() => sleep(delay)).then(proxy.kill)
      const onAnswer = () => {
        moments.add('answers delivered')
        if (--answersLeft === 0) enough.release()
      }
      await Promise.all(Array.from({ length: CLIENTS }, (_, i) => converse(proxy, first + i, onAnswer)))
      const { signal, stderr } = await proxy.finished
      expect(signal, stderr).toBe('SIGKILL')
      moments.add(isTimed ? 'killed from outside' : /dies in \w+/.exec(stderr)![0])

      await ground.letClaimsExpire(cache)
      const asked = [...ledger!.values()]
      const answers = await replay(
        cache,
        provider,
        asked.map(({ call }) => call),
      )
      for (const [i, known] of asked.entries()) {
        expect(known.allowed).toContain(answers[i])
        if (known.allowed.size > 1)
          moments.add(answers[i] === known.latest ? 'stored, not delivered' : 'paid for, not stored')
        known.allowed = new Set([answers[i]])
      }
      expect(await damageIn(cache)).toEqual([])
    }
    moments.print()
    // Calls were caught between the provider and the client.
    expect(Object.keys(moments.counts).join()).toMatch(/not delivered|not stored/)
  })
}
