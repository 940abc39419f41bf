// Changes an answer in place, so that every byte outside a change stays as recorded.
import { Scanner } from '../key/json.ts'
import type { Path } from './protocol.ts'

export interface Edit {
  start: number
  end: number
  text: string
}

/** The edits must not overlap. */
export function applyEdits(text: string, edits: readonly Edit[]): string {
  let result = ''
  let done = 0
  for (const edit of edits.toSorted((a, b) => a.start - b.start)) {
    result += text.slice(done, edit.start) + edit.text
    done = edit.end
  }
  return result + text.slice(done)
}

/** `path` is only valid during the call. For a member's name it is the member's path. */
export type LiteralVisitor = (path: Path, start: number, end: number, isName: boolean) => void

/** Visits each scalar and member name in text that is known to be JSON. */
export function visitLiterals(json: string, visit: LiteralVisitor): void {
  const scanner = new Scanner(json)
  const path: (string | number)[] = []
  let expectsName = false
  while (!Number.isNaN(scanner.peek())) {
    const start = scanner.position
    const character = json[start] as string
    if ('{}[],:\ufeff'.includes(character)) {
      scanner.position++
      const last = path.at(-1)
      if (character === '{' || character === '[') path.push(character === '{' ? '' : 0)
      else if (character === '}' || character === ']') path.pop()
      else if (character === ',' && typeof last === 'number') path[path.length - 1] = last + 1
      expectsName = character === '{' || (character === ',' && typeof last === 'string')
      continue
    }
    const literal = scanner.value(0) as string
    if (expectsName) path[path.length - 1] = JSON.parse(literal) as string
    visit(path, start, scanner.position, expectsName)
  }
}
