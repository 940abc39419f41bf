import timers from 'node:timers'

// Taken now, before a test can fake it.
const { setImmediate } = timers
const AT_A_TIME = 16

let working = 0
const waiting: (() => void)[] = []

/**
 * Storing an answer takes several times its size in memory. When a thousand end together, a few begin in each
 * turn of the event loop, so that the first are done before the last begin. None waits for another's end.
 */
export async function staggered<Result>(work: () => Promise<Result>): Promise<Result> {
  if (working >= AT_A_TIME) {
    await new Promise<void>((resolve) => {
      if (waiting.push(resolve) === 1) setImmediate(letSomeGo)
    })
  }
  working++
  return work().finally(() => working--)
}

function letSomeGo(): void {
  for (const resolve of waiting.splice(0, AT_A_TIME)) resolve()
  if (waiting.length > 0) setImmediate(letSomeGo)
}
