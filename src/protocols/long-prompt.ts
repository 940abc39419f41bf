// An agent on a completions endpoint sends its whole history as one growing string. Restated as a list of
// passages, it is hashed and stored once, like a conversation.
import { Body } from '../key/body.ts'
import { Scanner } from '../key/json.ts'

/** Takes the place of `prompt`, as the request's conversation. */
export const PASSAGES = 'prompt_passages'

/** Lines are counted rather than characters, so that neither escapes nor attempt values move a cut. */
const PASSAGE_LINES = 64
const ESCAPE_OR_END = /\\(?:(n|u000[aA])|[^])|"/g

/** The start of a recent body, up to the end of its last whole passage. */
interface Opening {
  sent: Buffer[]
  restated: Buffer[]
  length: number
}

const MOST_OPENINGS = 64
const BUDGET_BYTES = 16 * 2 ** 20
/** The latest first. */
let openings: Opening[] = []

/** Bytes are handled as Latin-1, which leaves UTF-8 as it is. */
export async function restateLongPrompt(body: Body): Promise<Body> {
  const known = openings.find((each) => startsWith(body, each.sent))
  const offset = known?.length ?? 0
  const text = body.bytes(offset).toString('latin1')
  const prompt = known ? { name: 0, content: 0 } : findPrompt(text)
  if (!prompt) return body
  const { cuts, end } = cutsIn(text, prompt.content)
  if (end === undefined || (!known && cuts.length === 0)) return body

  let opening = known
  const last = cuts.at(-1)
  if (last) {
    const head = known ? '' : `${text.slice(0, prompt.name)}"${PASSAGES}":[`
    const passages = cuts.map((cut, i) => `{"text":"${text.slice(cuts[i - 1] ?? prompt.content, cut)}"},`)
    opening = {
      sent: [...(known?.sent ?? []), body.copy(offset, offset + last)],
      restated: [...(known?.restated ?? []), Buffer.from(head + passages.join(''), 'latin1')],
      length: offset + last,
    }
    remember(opening, known)
  }
  const rest = `{"text":"${text.slice(last, end)}}]${text.slice(end)}`
  return new Body([...(opening as Opening).restated, Buffer.from(rest, 'latin1')])
}

function startsWith(body: Body, pieces: Buffer[]): boolean {
  let offset = 0
  for (const piece of pieces) {
    if (!body.holds(piece, offset)) return false
    offset += piece.length
  }
  return true
}

function remember(opening: Opening, extended: Opening | undefined): void {
  let spent = 0
  openings = [opening, ...openings.filter((each) => each !== extended)]
    .slice(0, MOST_OPENINGS)
    .filter(({ length }) => (spent += length) <= BUDGET_BYTES)
}

/** Where the name and the content of a top-level `prompt` start, if it is a string. */
function findPrompt(text: string): { name: number; content: number } | undefined {
  const scanner = new Scanner(text)
  scanner.skipByteOrderMark()
  if (!scanner.take('{') || scanner.take('}')) return undefined
  do {
    const name = scanner.position
    if (scanner.name() === 'prompt')
      return scanner.take('"') ? { name, content: scanner.position } : undefined
    scanner.part(1)
  } while (scanner.take(','))
  return undefined
}

/** The offsets just past each passage, and just past the closing quote if there is one. */
function cutsIn(text: string, start: number): { cuts: number[]; end?: number } {
  const cuts: number[] = []
  let lines = 0
  ESCAPE_OR_END.lastIndex = start
  for (let found = ESCAPE_OR_END.exec(text); found; found = ESCAPE_OR_END.exec(text)) {
    if (found[0] === '"') return { cuts, end: ESCAPE_OR_END.lastIndex }
    if (found[1] && ++lines % PASSAGE_LINES === 0) cuts.push(ESCAPE_OR_END.lastIndex)
  }
  return { cuts }
}
