import { expect, test, vi } from 'vitest'
import { createReprise } from '../../src/index.ts'
import { initOf } from '../doors/support.ts'
import { reprise, startProvider } from '../support/index.ts'
import {
  addressOf,
  DIRECTORY,
  damageIn,
  dice,
  dying,
  findingsIn,
  type Ground,
  KILLS,
  replay,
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

/** A cache that holds every step, and their answers. */
async function record(ground: Ground) {
  const [provider, original] = [await startProvider(), ground.newPlace()]
  const cache = createReprise({ cache: original, upstream: { '*': provider.url }, onWarning: () => {} })
  const whole: string[] = []
  for (const call of steps) {
    if (call.isOld) vi.setSystemTime('2020-01-01')
    whole.push(await (await cache.fetch(addressOf(provider, call), initOf(call))).text())
    vi.useRealTimers()
  }
  await cache.close()
  return { original, whole, answersIn: (place: string) => replay(place, provider, steps) }
}

interface Job {
  title: string
  prepare?(place: string): Promise<void>
  args(place: string): string[]
  afterKill(place: string): Promise<void>
  afterEnd(place: string): Promise<void>
}

/** Kills a command several times on the same cache, lets it finish, and starts over. Gives the number of kills. */
async function killAgainAndAgain(ground: Ground, job: Job) {
  const roll = dice()
  const moments = tally(job.title)
  const newPlace = async () => {
    const place = ground.newPlace()
    await job.prepare?.(place)
    return place
  }
  const run = (place: string, change?: number) =>
    reprise(job.args(place), { env: dying(ground, place, change) })
  const changes = Number(/made (\d+) changes/.exec((await run(await newPlace())).stderr)![1])

  let kills = 0
  for (let series = 0; series < KILLS && kills < KILLS; series++) {
    const place = await newPlace()
    for (let inARow = 0; ; inARow++) {
      const isSpared = inARow === MOST_IN_A_ROW || kills === KILLS
      const { status, signal, stderr } = await run(place, isSpared ? undefined : roll(changes / 2))
      if (signal !== 'SIGKILL') {
        expect(status, stderr).toBe(0)
        break
      }
      kills++
      moments.add(/dies in \w+/.exec(stderr)![0])
      await job.afterKill(place)
      await ground.letClaimsExpire(place)
    }
    await job.afterEnd(place)
  }
  moments.print()
  return kills
}

export function killPrunes(ground: Ground) {
  test(
    `a prune of ${ground.title} that is killed keeps the rest, and the next one ends it`,
    TIMEOUT,
    async () => {
      const { original, whole, answersIn } = await record(DIRECTORY)
      const kills = await killAgainAndAgain(ground, {
        title: `Pruning ${ground.title}`,
        prepare: async (place) => expect((await reprise(['copy', original, place])).status).toBe(0),
        args: (place) => ['prune', '--cache', place, '--older-than', '30d', '--yes'],
        async afterKill(place) {
          const answers = await answersIn(place)
          expect(answers.map((answer, i) => answer ?? (steps[i]!.isOld && whole[i]))).toEqual(whole)
          expect(await findingsIn(place)).toEqual([])
        },
        async afterEnd(place) {
          expect(await answersIn(place)).toEqual(
            whole.map((answer, i) => (steps[i]!.isOld ? undefined : answer)),
          )
          expect(await findingsIn(place)).toEqual([])
        },
      })
      expect(kills).toBe(KILLS)
    },
  )
}

export function killCopies(from: Ground, to: Ground) {
  const way = `from ${from.title} to ${to.title}`
  test(`a copy ${way} that is killed leaves nothing wrong, and the next one ends it`, TIMEOUT, async () => {
    const { original, whole, answersIn } = await record(from)
    const kills = await killAgainAndAgain(to, {
      title: `Copying ${way}`,
      args: (place) => ['copy', original, place],
      async afterKill(place) {
        expect((await answersIn(place)).map((answer, i) => answer ?? whole[i])).toEqual(whole)
        expect(await damageIn(place)).toEqual([])
      },
      async afterEnd(target) {
        for (const place of [original, target]) {
          expect(await answersIn(place)).toEqual(whole)
          expect(await findingsIn(place)).toEqual([])
        }
      },
    })
    expect(kills).toBe(KILLS)
  })
}
