// A claim is an exclusively created file, whose holder keeps touching it.
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { codeOf } from '../errors.ts'
import { CLAIM_HEARTBEAT_MS, CLAIM_STALE_MS, type Claim } from './store.ts'

export function claimFile(path: string): Claim | undefined {
  const descriptor = createExclusively(path) ?? takeOver(path)
  if (descriptor === undefined) return undefined
  const heartbeat = setInterval(() => quietly(() => touch(descriptor)), CLAIM_HEARTBEAT_MS).unref()
  let released = false
  // While the file is open its inode cannot be reused. A claim that was deleted has no rival.
  const isOurs = (): boolean => {
    const stats = fs.statSync(path, { throwIfNoEntry: false, bigint: true })
    return !stats || stats.ino === fs.fstatSync(descriptor, { bigint: true }).ino
  }
  return {
    held: async () => !released && isOurs(),
    async release() {
      if (released) return
      released = true
      clearInterval(heartbeat)
      quietly(() => isOurs() && fs.unlinkSync(path))
      quietly(() => fs.closeSync(descriptor))
    },
  }
}

/** Of all who find a claim stale, only the one who creates the successor file may replace it. */
function takeOver(path: string): number | undefined {
  if (!isStale(path)) return undefined
  const successor = `${path}.next`
  const descriptor = createExclusively(successor)
  if (descriptor === undefined) {
    if (isStale(successor)) fs.rmSync(successor, { force: true })
    return undefined
  }
  try {
    if (isStale(path)) {
      fs.renameSync(successor, path)
      return descriptor
    }
  } catch (error) {
    fs.closeSync(descriptor)
    throw error
  }
  fs.closeSync(descriptor)
  fs.rmSync(successor, { force: true })
  return undefined
}

function createExclusively(path: string): number | undefined {
  try {
    return fs.openSync(path, 'wx')
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return undefined
    throw error
  }
}

/**
 * Measured on the file system's own clock, by stamping a file: machines that share a folder disagree
 * about the time, and a test may have frozen `Date`.
 */
function isStale(path: string): boolean {
  const stats = fs.statSync(path, { throwIfNoEntry: false })
  if (!stats) return false
  const clock = join(dirname(path), '.clock')
  fs.writeFileSync(clock, '.')
  return Math.abs(fs.statSync(clock).mtimeMs - stats.mtimeMs) > CLAIM_STALE_MS
}

function touch(descriptor: number): void {
  fs.writeSync(descriptor, '.', 0)
}

function quietly(action: () => unknown): void {
  try {
    action()
  } catch {
    // The claim then goes stale, which others handle.
  }
}
