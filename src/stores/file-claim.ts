// A claim is an exclusively created file, whose holder keeps touching it.
// If touching or releasing it fails, it goes stale, which others handle.
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { codeOf, quietly } from '../errors.ts'
import { CLAIM_HEARTBEAT_MS, CLAIM_STALE_MS, type Claim } from './store.ts'

/** Undefined while another holder lives. */
export function claimFile(path: string, onRelease = (): void => {}): FileClaim | undefined {
  const descriptor = createExclusively(path) ?? takeOver(path)
  return descriptor === undefined ? undefined : new FileClaim(path, descriptor, onRelease)
}

export class FileClaim implements Claim {
  private readonly path: string
  private readonly descriptor: number
  /** While the file is open, no other can have this number. */
  private readonly inode: bigint
  private readonly heartbeat: NodeJS.Timeout
  private readonly onRelease: () => void
  private released = false

  constructor(path: string, descriptor: number, onRelease: () => void) {
    this.path = path
    this.descriptor = descriptor
    this.inode = fs.fstatSync(descriptor, { bigint: true }).ino
    this.heartbeat = setInterval(() => quietly(() => touch(descriptor)), CLAIM_HEARTBEAT_MS).unref()
    this.onRelease = onRelease
  }

  /** A claim that was deleted has no rival. */
  async held(): Promise<boolean> {
    return !this.released && (inodeOf(this.path) ?? this.inode) === this.inode
  }

  /**
   * Makes the claim's own file the entry, since creating a file is most of what a write costs.
   * False if that did not happen, for whatever reason.
   */
  becomes(target: string, bytes: Uint8Array, link: (from: string, to: string) => void): boolean {
    clearInterval(this.heartbeat)
    if (inodeOf(this.path) !== this.inode) return false
    try {
      if (bytes.length === 0 || fs.writeSync(this.descriptor, bytes, 0, bytes.length, 0) < bytes.length)
        return false
      link(this.path, target)
    } catch {
      return false
    }
    if (inodeOf(target) === this.inode) return true
    // A successor had taken the claim's name, so that was its file, with at most a heartbeat in it.
    if (fs.statSync(target).size <= 1) fs.unlinkSync(target)
    return false
  }

  async release(): Promise<void> {
    if (this.released) return
    this.released = true
    clearInterval(this.heartbeat)
    this.onRelease()
    quietly(() => inodeOf(this.path) === this.inode && fs.unlinkSync(this.path))
    quietly(() => fs.closeSync(this.descriptor))
  }
}

function inodeOf(path: string): bigint | undefined {
  return fs.statSync(path, { throwIfNoEntry: false, bigint: true })?.ino
}

/** Of all who find a claim stale, only the one who creates the successor file may replace it. */
function takeOver(path: string): number | undefined {
  if (!isStale(path)) return undefined
  const successor = `${path}.next`
  const descriptor = createExclusively(successor)
  if (descriptor === undefined) {
    if (!isStale(successor)) return undefined
    // Its maker died too.
    fs.rmSync(successor, { force: true })
    return takeOver(path)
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
