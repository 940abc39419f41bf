// An id that a test runner's workers all work out alike, so that they share a log and re-record an entry once.
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { sha256 } from '../key/digest.ts'

export function testCommandId(): string {
  const { env, argv, pid, ppid } = process
  const isWorkerProcess =
    env.NODE_TEST_CONTEXT || (env.VITEST && process.connected) || argv[1]?.includes('jest-worker')
  const runner = isWorkerProcess ? ppid : pid
  return `tests-${sha256(`${hostname()} ${runner} ${startOf(runner)}`).slice(0, 12)}`
}

/** Process ids repeat, above all in containers. */
function startOf(pid: number): string {
  // Windows has no quick way to ask.
  if (process.platform === 'win32') return new Date().toDateString()
  if (process.platform !== 'linux') return execFileSync('ps', ['-o', 'lstart=', '-p', `${pid}`]).toString()
  const stat = readFileSync(`/proc/${pid}/stat`, 'latin1')
  const ticksSinceBoot = stat.slice(stat.lastIndexOf(')') + 2).split(' ')[19]
  return `${readFileSync('/proc/sys/kernel/random/boot_id', 'latin1')} ${ticksSinceBoot}`
}
