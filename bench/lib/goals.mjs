// The goals that several suites share.
import { ratio } from './report.mjs'

const GROWING = {
  replay: 'replay',
  record: 'recording',
  memory: 'replay memory',
  recordMemory: 'recording memory',
}

export function nearFloor(name, results) {
  return { what: `replay: ${name} ÷ floor`, value: ratio('replay', results[name], results.floor), atMost: 3 }
}

/** Ten times the input may cost twelve times as much. The bound follows the inputs' real ratio. */
export const growthBound = (growth) => Math.floor(growth * 12) / 10

export function growthGoals({ reprise, tenth }, growth) {
  return Object.entries(GROWING).map(([field, what]) => ({
    what: `${what}, for ${growth.toFixed(1)}× the input`,
    value: ratio(field, reprise, tenth),
    atMost: growthBound(growth),
  }))
}
