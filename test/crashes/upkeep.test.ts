import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, test, vi } from 'vitest'
import { createReprise } from '../../src/index.ts'
import { initOf } from '../doors/support.ts'
import { type Provider, reprise, startProvider, tempDir } from '../support/index.ts'
import {
  addressOf,
  damageIn,
  dice,
  dying,
  findingsIn,
  KILLS,
  letClaimsExpire,
  replay,
  STORES,
  stepOf,
  TIMEOUT,
  tally,
} from './support.ts'

const MOST_IN_A_ROW = 6
/** Of each conversation, none, some or all steps are old. A later step needs the turns of an old one. */
const steps = Array.from({ length: 20 }, (_, i) => {
  const [conversation, step] = [Math.floor(i / 4), i % 4]
  return { ...stepOf(conversation, step), isOld: step < conversation * 2 - 2 }
})

let provider: Provider
let originals: string
const recorded = new Map<string, string[]>()

beforeAll(async () => {
  provider = await startProvider()
  originals = tempDir()
  for (const { name } of STORES) {
    const cache = createReprise({
      cache: join(originals, name),
      upstream: { '*': provider.url },
      onWarning: () => {},
    })
    const answers = []
    for (const call of steps) {
      if (call.isOld) vi.setSystemTime('2020-01-01')
      answers.push(await (await cache.fetch(addressOf(provider, call), initOf(call))).text())
      vi.useRealTimers()
    }
    await cache.close()
    recorded.set(name, answers)
  }
})

interface Job {
  title: string
  args(folder: string): string[]
  afterKill(folder: string): Promise<void>
  afterEnd(folder: string): Promise<void>
}

/** Kills a command several times on the same files, lets it finish, and starts over. Gives the number of kills. */
async function killAgainAndAgain(job: Job) {
  const roll = dice()
  const moments = tally(job.title)
  const folder = join(tempDir(), 'work')
  const reset = () => {
    rmSync(folder, { recursive: true, force: true })
    cpSync(originals, folder, { recursive: true })
  }
  const run = (change?: number) => reprise(job.args(folder), { provider, env: dying(folder, change) })
  reset()
  const changes = Number(/made (\d+) changes/.exec((await run()).stderr)![1])

  let kills = 0
  for (let series = 0; series < KILLS && kills < KILLS; series++) {
    reset()
    for (let inARow = 0; ; inARow++) {
      const isSpared = inARow === MOST_IN_A_ROW || kills === KILLS
      const { status, signal, stderr } = await run(isSpared ? undefined : roll(changes / 2))
      if (signal !== 'SIGKILL') {
        expect(status, stderr).toBe(0)
        break
      }
      kills++
      moments.add(/dies in \w+/.exec(stderr)![0])
      letClaimsExpire(folder)
      await job.afterKill(folder)
    }
    await job.afterEnd(folder)
  }
  moments.print()
  return kills
}

test.each(STORES)(
  'a prune of $store that is killed keeps the rest, and the next one ends it',
  TIMEOUT,
  async ({ store, name }) => {
    const whole = recorded.get(name)!
    const kills = await killAgainAndAgain({
      title: `Pruning ${store}`,
      args: (folder) => ['prune', '--cache', join(folder, name), '--older-than', '30d', '--yes'],
      async afterKill(folder) {
        const answers = await replay(join(folder, name), provider, steps)
        expect(answers.map((answer, i) => answer ?? (steps[i]!.isOld && whole[i]))).toEqual(whole)
        expect(await findingsIn(join(folder, name))).toEqual([])
      },
      async afterEnd(folder) {
        const kept = whole.map((answer, i) => (steps[i]!.isOld ? undefined : answer))
        expect(await replay(join(folder, name), provider, steps)).toEqual(kept)
        expect(await findingsIn(join(folder, name))).toEqual([])
      },
    })
    expect(kills).toBe(KILLS)
  },
)

test.each([
  ['cache', 'target'],
  ['cache', 'target.json'],
  ['cache.json', 'target'],
])(
  'a copy from %s to %s that is killed leaves nothing wrong, and the next one ends it',
  TIMEOUT,
  async (from, to) => {
    const whole = recorded.get(from)!
    const kills = await killAgainAndAgain({
      title: `Copying ${from} to ${to}`,
      args: (folder) => ['copy', join(folder, from), join(folder, to)],
      async afterKill(folder) {
        const answers = await replay(join(folder, to), provider, steps)
        expect(answers.map((answer, i) => answer ?? whole[i])).toEqual(whole)
        expect(await damageIn(join(folder, to))).toEqual([])
      },
      async afterEnd(folder) {
        for (const name of [from, to]) {
          expect(await replay(join(folder, name), provider, steps)).toEqual(whole)
          expect(await findingsIn(join(folder, name))).toEqual([])
        }
      },
    })
    expect(kills).toBe(KILLS)
  },
)
