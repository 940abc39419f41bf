// A hit needs only the second half of an entry, and needs its answer as bytes. In a file that is still laid out as
// written, that saves most of the decoding. Any other file is read whole, which also says what is wrong with it.
import { isUtf8 } from 'node:buffer'
import { decodeEntry, type Entry, FORMAT, fileText, flawOf } from './entry.ts'

const OPENING = new RegExp(`^\\{\\n +"format": ${FORMAT},\\n`)
const HIT_PART = Buffer.from(' "protocol": ')
const TEXT_ANSWER = Buffer.from(' "answer": {"text":"')
const LONG_ENTRY = 2 ** 16

export function decodeForHit(file: Buffer, id: string, place: () => string): Entry {
  const start = OPENING.test(file.toString('latin1', 0, 32)) ? file.indexOf(HIT_PART) : -1
  try {
    const entry = start < 0 ? undefined : parseMembers(file.subarray(start), id)
    if (entry) return entry
  } catch {
    // A member of the request had that name, or the file is damaged.
  }
  return decodeEntry(file, id, place)
}

function parseMembers(members: Buffer, id: string): Entry | undefined {
  const marker = members.length < LONG_ENTRY ? -1 : members.indexOf(TEXT_ANSWER)
  if (marker < 0) return checked(`{${fileText(members)}`, id)
  const start = marker + TEXT_ANSWER.length
  const end = members.lastIndexOf('"}', members.lastIndexOf(' "checksum": '))
  const entry = checked(`{${fileText(members.subarray(0, start))}${fileText(members.subarray(end))}`, id)
  const utf8 = entry && end >= start && contentOfLiteral(members.subarray(start, end))
  return utf8 ? { ...entry, answer: { utf8 } } : undefined
}

function checked(json: string, id: string): Entry | undefined {
  const entry = JSON.parse(json) as Entry
  return flawOf(entry, id) ? undefined : entry
}

const [NUL, NEWLINE, QUOTE, BACKSLASH, LETTER_U] = [0x00, 0x0a, 0x22, 0x5c, 0x75]
const LONGEST_ESCAPE = '\\u0000'.length
const [SHORTEST_WINDOW, LONGEST_WINDOW] = [128, 2 ** 15]

/**
 * The inside of a JSON string, as UTF-8. Between its escapes it is that already, so vectors and images are copied,
 * and only a window around each escape is parsed. Undefined if it is not one string.
 */
function contentOfLiteral(literal: Buffer): Buffer | undefined {
  if (!isUtf8(literal) || literal.includes(NEWLINE) || literal.includes(NUL)) return undefined
  const content = Buffer.allocUnsafe(literal.length)
  let length = 0
  for (let at = 0, window = SHORTEST_WINDOW; at < literal.length; ) {
    const found = literal.indexOf(BACKSLASH, at)
    const plain = literal.subarray(at, found < 0 ? undefined : found)
    if (plain.includes(QUOTE)) return undefined
    content.set(plain, length)
    length += plain.length
    if (found < 0) break
    window = plain.length < window ? Math.min(window * 2, LONGEST_WINDOW) : SHORTEST_WINDOW
    at = boundaryFrom(literal, found + window)
    const escaped = literal.subarray(found, at)
    // Only \u makes a character beyond ASCII, so without it the bytes need not be decoded.
    const encoding = escaped.includes(LETTER_U) ? 'utf8' : 'latin1'
    length += content.write(JSON.parse(`"${escaped.toString(encoding)}"`) as string, length, encoding)
  }
  return content.subarray(0, length)
}

/** The first place from here on that is inside no character, escape or pair of escapes. */
function boundaryFrom(literal: Buffer, start: number): number {
  for (let at = start - LONGEST_ESCAPE, clear = 0; at < literal.length; at++) {
    const byte = literal[at] as number
    if (clear >= LONGEST_ESCAPE && (byte & 0xc0) !== 0x80) return at
    clear = byte === BACKSLASH ? 0 : clear + 1
  }
  return literal.length
}
