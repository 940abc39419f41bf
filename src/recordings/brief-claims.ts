// Claims that a prune holds for one removal each. In a directory a claim is a file, and creating files among
// many that were just deleted is slow on ext4. So here every claim is one more name for the same file.
import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { CLAIM_HEARTBEAT_MS, type Claim } from '../stores/store.ts'
import type { CacheFiles } from './files.ts'
import { scratchFolderOf } from './scratch.ts'

export class BriefClaims {
  private readonly files: CacheFiles
  private readonly folder: string | undefined
  private readonly name = `${randomUUID()}.part`
  private touchedAt = -Infinity
  private inode: bigint | undefined

  constructor(files: CacheFiles) {
    this.files = files
    this.folder = scratchFolderOf(files.store)
  }

  /** Undefined while another holder lives. */
  async claim(id: string): Promise<Pick<Claim, 'release'> | undefined> {
    return (this.folder && this.link(this.folder, id)) || this.files.recordings.claim(id)
  }

  close(): void {
    if (this.folder && this.inode) fs.rmSync(join(this.folder, this.name), { force: true })
  }

  private link(folder: string, id: string): Pick<Claim, 'release'> | undefined {
    const [own, path] = [join(folder, this.name), join(folder, `answers-${id}.claim`)]
    try {
      if (performance.now() - this.touchedAt > CLAIM_HEARTBEAT_MS) {
        fs.writeFileSync(own, '.')
        this.inode = inodeOf(own)
        this.touchedAt = performance.now()
      }
      fs.linkSync(own, path)
    } catch {
      // The store's own claim deals with a holder, a missing folder, and a file system without links.
      return undefined
    }
    const release = async (): Promise<void> => {
      if (inodeOf(path) === this.inode) fs.unlinkSync(path)
    }
    return { release }
  }
}

function inodeOf(path: string): bigint | undefined {
  return fs.statSync(path, { throwIfNoEntry: false, bigint: true })?.ino
}
