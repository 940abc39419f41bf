import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'

export const MB = 1e6

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b)
  const middle = (sorted.length - 1) / 2
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2
}

/** The median of each field, over the samples that have it. */
export function medians(samples) {
  const values = {}
  for (const [field, value] of samples.flatMap(Object.entries)) {
    if (Number.isFinite(value)) values[field] = [...(values[field] ?? []), value]
  }
  return Object.fromEntries(Object.entries(values).map(([field, all]) => [field, median(all)]))
}

/** Visits every item once a round, starting one later each time, so that drift and order favour none. */
export async function interleave(rounds, items, visit) {
  for (let round = 0; round < rounds; round++) {
    for (let step = 0; step < items.length; step++) await visit(items[(round + step) % items.length])
  }
}

/** MB allocated to everything under a directory, as `du` counts it. */
export function diskUse(directory) {
  const names = readdirSync(directory, { recursive: true })
  return names.reduce((sum, name) => sum + statSync(join(directory, name)).blocks * 512, 0) / MB
}

/** Peak resident memory and CPU time so far of a live process. Empty where there is no /proc. */
export function usageOf(pid) {
  if (!existsSync(`/proc/${pid}/status`)) return {}
  const peakKib = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]
  // proc(5): user and system time are the 12th and 13th fields after the name, in ticks of 10 ms.
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ')
  return { peakMb: (Number(peakKib) * 1024) / MB, cpuMs: (Number(fields[11]) + Number(fields[12])) * 10 }
}
