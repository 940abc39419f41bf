import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { cleanUp } from './clean-up.ts'

/** A new directory holding `files` (relative path to content), removed after the test. */
export function tempDir(files: Record<string, string | Uint8Array> = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'reprise-test-')))
  cleanUp(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }))
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true })
    writeFileSync(join(dir, name), content)
  }
  return dir
}

/** The full path of every file below `dir`, sorted; none if it does not exist. */
export function filesUnder(dir: string) {
  if (!existsSync(dir)) return []
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort()
}

/** Every file below `dir`, as full path to text. */
export function contentsOf(dir: string) {
  return Object.fromEntries(filesUnder(dir).map((path) => [path, readFileSync(path, 'utf8')]))
}

/** The answer files of a directory store. */
export function entryFiles(cache: string) {
  return filesUnder(join(cache, 'answers')).filter((path) => path.endsWith('.json'))
}
