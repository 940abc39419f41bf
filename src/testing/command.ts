// An id that a test runner's workers all work out alike, so that they share a log and re-record an entry once.
import { hostname } from 'node:os'
import type { Mode } from '../engine/modes.ts'
import { sha256 } from '../key/digest.ts'
import { startOf } from '../setup/processes.ts'

export function testCommandId(mode: Mode | undefined): string {
  const { env, argv, pid, ppid, platform } = process
  const isWorkerProcess =
    env.NODE_TEST_CONTEXT || (env.VITEST && process.connected) || argv[1]?.includes('jest-worker')
  const runner = isWorkerProcess ? ppid : pid
  // Process ids repeat. In other modes, two suites that are taken for one only share a log.
  const start = platform === 'win32' && mode !== 'record' ? new Date().toDateString() : startOf(runner)
  return `tests-${sha256(`${hostname()} ${runner} ${start}`).slice(0, 12)}`
}
