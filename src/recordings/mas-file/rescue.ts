// MAS reads its file once, and after each answer saves its own copy over it. That drops whatever was added
// in between, and must be told from a user's deletion, which is to stand.
import { isDeepStrictEqual } from 'node:util'
import { objectOf } from '../../protocols/loose.ts'
import type { Change, Contents, Put } from './contents.ts'

/** The changes that give `after` those of `puts` that MAS has saved over, now or (`isUnsaved`) just before. */
export function savedOver(
  puts: Iterable<Put>,
  before: Contents,
  after: Contents,
  isUnsaved: boolean,
): Change[] {
  const lost = [...puts].filter(
    ({ id, text }) => before.answer(id) !== undefined && isOlder(after.answer(id), text),
  )
  if (lost.length === 0 || !(isUnsaved || isSaveByMas(before, after))) return []
  const shared = [...before.shared].filter(([digest]) => !after.shared.has(digest))
  return [{ shared }, ...lost.map((put) => ({ put }))]
}

function isOlder(answer: string | undefined, than: string): boolean {
  const timeOf = (text: string): string => String(objectOf(JSON.parse(text)).recordedAt)
  return answer === undefined || (answer !== than && timeOf(answer) < timeOf(than))
}

/** MAS saves only when it has a new answer, and keeps its earlier ones unless it starts a new file. */
function isSaveByMas(before: Contents, after: Contents): boolean {
  const earlier = before.foreignKeys()
  if (earlier.length > 0 && !earlier.some((key) => after.foreign(key))) return false
  return after.foreignKeys().some((key) => {
    const [old = 'null', current = 'null'] = [before.foreign(key), after.foreign(key)]
    return old !== current && !isDeepStrictEqual(JSON.parse(old), JSON.parse(current))
  })
}
