// A hit reads less of a long entry than `verify` does. Both must get the same answer from it.
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { contentOf, decodeEntry } from '../../src/recordings/entry.ts'
import { decodeForHit } from '../../src/recordings/hit-part.ts'
import { entryText, layOut } from '../../src/recordings/layout.ts'
import { SEEDED } from '../key/support.ts'

const key = 'a'.repeat(64)
const place = () => 'here'

function fileOf(text, fields = []) {
  const request = { method: 'POST', destination: 'http://127.0.0.1/', headers: {}, fields, messages: [] }
  const entry = {
    protocol: 'openai-embeddings',
    key,
    draw: 0,
    recordedAt: '2027-01-01T00:00:00.000Z',
    status: 200,
    contentType: 'application/json',
    timing: { firstByteMs: 1, totalMs: 1 },
    checksum: '0'.repeat(16),
    answer: { text },
  }
  return entryText(entry, request, layOut(request))
}

function answerBy(decode, file) {
  try {
    return Buffer.from(contentOf(decode(Buffer.from(file), key, place).answer)).toString('latin1')
  } catch (error) {
    return error.message
  }
}

const piece = fc.constantFrom(
  'A',
  '"',
  '\\',
  '\n',
  '\x1b',
  'u',
  'é',
  '日',
  '🙂',
  '\\u00e9',
  ' "checksum": "}',
)
const stretch = fc
  .tuple(fc.array(piece, { minLength: 1, maxLength: 4 }), fc.constantFrom(1, 2, 31, 130, 700, 9000))
  .map(([pieces, count]) => pieces.join('').repeat(count))
const longText = fc
  .tuple(fc.array(stretch, { maxLength: 12 }), fc.array(stretch, { maxLength: 3 }))
  .map(([first, last]) => [...first, 'B'.repeat(2 ** 16), ...last].join(''))
const escapedToAscii = (file) =>
  file.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)

test('a long answer is read from its bytes, however its characters are escaped', () => {
  fc.assert(
    fc.property(longText, fc.boolean(), (text, isAscii) => {
      const file = isAscii ? escapedToAscii(fileOf(text)) : fileOf(text)
      const { answer } = decodeForHit(Buffer.from(file), key, place)
      expect(answer.utf8.equals(Buffer.from(text))).toBe(true)
    }),
    { ...SEEDED, numRuns: 120 },
  )
})

test('a damaged long answer gives what reading the whole file gives', () => {
  const inserted = fc.constantFrom('', '"', '\\', '\n', '\0\0', '\\x', '\\ud83d', '","a":"', '"},"b":{"a":"')
  const damage = fc.tuple(fc.nat(2), inserted, fc.boolean())
  fc.assert(
    fc.property(longText, fc.nat(), damage, (text, offset, [removed, added, isCut]) => {
      const file = fileOf(text)
      const start = file.indexOf('"protocol"')
      const at = start + (offset % (file.length - start))
      const damaged = file.slice(0, at) + added + (isCut ? '' : file.slice(at + removed))
      expect(answerBy(decodeForHit, damaged) === answerBy(decodeEntry, damaged)).toBe(true)
    }),
    { ...SEEDED, numRuns: 200 },
  )
})

test.each([
  ['CRLF', (file) => file.replaceAll('\n', '\r\n')],
  ['a byte order mark', (file) => `\ufeff${file}`],
  ['a formatter', (file) => JSON.stringify(JSON.parse(file), null, 2)],
  ['a formatter that keeps short objects', (file) => file.replace('{"text":', '{ "text": ')],
  ['a member added after the answer', (file) => file.replace('  "checksum"', '  "note": {"by":"me"},\n$&')],
  [
    'a request with members of those names',
    (file) => file.replace('"fields": {}', '"fields": { "protocol": 1, "answer": {"text":""}}'),
  ],
])('a long answer survives %s', (_, change) => {
  const text = `{"data":"é${'A'.repeat(2 ** 17)}"}\n`
  expect(answerBy(decodeForHit, change(fileOf(text))) === Buffer.from(text).toString('latin1')).toBe(true)
})

test('a long answer with bytes that are not UTF-8 is damaged', () => {
  const file = Buffer.from(fileOf('A'.repeat(2 ** 17)))
  file[2 ** 16] = 0xff
  expect(() => decodeForHit(file, key, place)).toThrow(/is damaged/)
})
