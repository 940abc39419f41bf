// MAS can save over our answers after our last process has ended, so the state directory keeps the file as we
// left it. They are set aside and not put back: a user who deleted them and then ran MAS leaves the same bytes.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { quietly } from '../../errors.ts'
import { sha256 } from '../../key/digest.ts'
import { latestFirst, makePrivateFolder, replacePrivateFile, stateDirectory } from '../../state.ts'
import { Contents, readContents } from './contents.ts'
import { statOf } from './journal.ts'
import { savedOver } from './rescue.ts'

const MOST_SPARES = 20
const SPARE = '.spare'

/** Never throws: the cache works without a state directory. */
export class Spare {
  private readonly file: string
  private readonly folder = join(stateDirectory(), 'mas')
  private readonly stem: string

  constructor(file: string) {
    this.file = file
    this.stem = join(this.folder, sha256(file).slice(0, 16))
  }

  /** `source` is the file, or the draft that is about to become it. */
  keep(source: string): void {
    quietly(() => {
      makePrivateFolder(this.folder)
      const { atimeMs, mtimeMs } = fs.statSync(source)
      // The last copy may be of a read-only file.
      fs.rmSync(this.stem + SPARE, { force: true })
      fs.copyFileSync(source, this.stem + SPARE, fs.constants.COPYFILE_FICLONE)
      fs.utimesSync(this.stem + SPARE, atimeMs / 1000, mtimeMs / 1000)
      const spares = latestFirst(this.folder).filter((name) => name.endsWith(SPARE))
      for (const name of spares.slice(MOST_SPARES)) fs.rmSync(join(this.folder, name))
    })
  }

  /** Sets aside the answers that MAS has saved over, and forgets those that went in any other way. */
  compare(contents: Contents, stats: fs.Stats | undefined): void {
    quietly(() => {
      const kept = statOf(this.stem + SPARE)
      if (!kept || (kept.size === stats?.size && Math.abs(kept.mtimeMs - stats.mtimeMs) < 1)) return
      if (!stats) return fs.rmSync(this.stem + SPARE)
      const before = readContents(this.stem + SPARE)
      const changes = savedOver(before.puts(), before, contents, false)
      if (changes.length > 0) {
        const lost = statOf(this.untold) ? readContents(this.untold) : new Contents('')
        for (const change of [{ shared: [...before.shared] }, ...changes]) lost.apply(change)
        replacePrivateFile(this.untold, [...lost.pieces()].join(''))
      }
      // A newer spare is of a fold that is under way.
      if (changes.length > 0 || kept.mtimeMs < stats.mtimeMs) this.keep(this.file)
    })
  }

  /** Given once, by whichever process first has a miss to explain. */
  warning(): string | undefined {
    return quietly(() => {
      if (!statOf(this.untold)) return undefined
      const path = `${this.stem}-${Date.now()}.json`
      fs.renameSync(this.untold, path)
      return (
        `MAS has saved ${this.file} without answers that reprise recorded there. ` +
        `Unless you removed them, put them back with: reprise copy --replace ${forShell(path)} ${forShell(this.file)}`
      )
    })
  }

  private get untold(): string {
    return `${this.stem}.json`
  }
}

function forShell(path: string): string {
  return process.platform === 'win32' ? `"${path}"` : `'${path.replaceAll("'", "'\\''")}'`
}
