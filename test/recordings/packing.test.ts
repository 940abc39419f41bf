import fc from 'fast-check'
import { expect, test } from 'vitest'
import { isPacked, pack } from '../../src/recordings/packing.ts'
import { unpack } from '../../src/recordings/unpacking.ts'
import { SEEDED } from '../key/support.ts'

const delta = (text) => `data: {"id":"chatcmpl-1","choices":[{"delta":{"content":"${text}"}}]}\n\n`
const padded = (text, number, padding) =>
  `data: {"type":"response.output_text.delta","sequence_number":${number},"item_id":"msg_1","delta":"${text}","logprobs":[],"obfuscation":"${padding}"}\n\n`

const middle = fc.constantFrom(
  '',
  'a',
  'aa',
  '"}}]}\n\n',
  '|',
  '\t',
  '🙂',
  '🙃',
  '😂🙂',
  '🈂',
  'a long stretch of other text',
  '🙂a long stretch of other text🙃',
  '","logprobs":[],"obfuscation":"',
)

test('packed events unpack to the same text, and no character is cut in two', () => {
  const events = (usual) =>
    fc.array(fc.oneof({ weight: 12, arbitrary: usual }, middle, fc.constant(delta('').repeat(2))), {
      maxLength: 30,
      size: 'max',
    })
  const plain = middle.map(delta)
  const withColumns = fc.tuple(middle, fc.nat(120), middle).map((cells) => padded(...cells))
  const twice = fc.tuple(middle, middle).map(([a, b]) => delta(`${a}0123456789abc${b}`))
  fc.assert(
    fc.property(fc.oneof(events(plain), events(withColumns), events(twice)), (events) => {
      const packed = pack(events)
      expect(packed.every(isPacked)).toBe(true)
      expect(unpack(packed).toString()).toBe(events.join(''))
      expect(JSON.stringify(packed)).not.toMatch(/\\ud[89a-f]/)
    }),
    { ...SEEDED, numRuns: 4000 },
  )
})

test('a run of like events reads as its text', () => {
  const words = ['The', ' Nile', ' is', ' long']
  expect(pack([...words.map(delta), 'data: [DONE]\n\n'])).toMatchObject([
    { columns: ['The| Nile| is| long'] },
    'data: [DONE]\n\n',
  ])
  expect(pack(words.map((word, i) => padded(word, i, 'xyzw'[i])))).toMatchObject([
    { columns: ['0|1|2|3', 'The| Nile| is| long', 'x|y|z|w'] },
  ])
})

test('text that holds a separator gets another, or a list', () => {
  expect(pack(['a', '|', 'b', 'c'].map(delta))).toMatchObject([{ columns: ['a\t|\tb\tc'] }])
  expect(pack(['a', '|', '\t', 'c'].map(delta))).toMatchObject([{ middles: ['a', '|', '\t', 'c'] }])
})

test('a long stream takes a line for each 2,048 events', () => {
  const events = Array.from({ length: 20_000 }, (_, i) => padded(`wörd ${i % 7}`, i, 'x'.repeat(i % 5)))
  const packed = pack(events)
  expect(packed.map(({ columns }) => columns[0].split('|').length)).toEqual([...Array(9).fill(2048), 1568])
  expect(unpack(packed).toString()).toBe(events.join(''))
})

test('an edited table gives all of its cells, and no byte that it does not hold', () => {
  const text = fc.constantFrom('', 'a', '|', 'é|b', '||', '\ud83d', '\ude42')
  const tables = fc
    .integer({ min: 1, max: 3 })
    .chain((count) =>
      fc.tuple(...[count + 1, count].map((n) => fc.array(text, { minLength: n, maxLength: n }))),
    )
  fc.assert(
    fc.property(tables, ([frame, columns]) => {
      const cells = columns.map((column) => column.split('|'))
      const rows = Array.from({ length: Math.max(...cells.map(({ length }) => length)) }, (_, row) =>
        frame.flatMap((part, i) => [part, cells[i]?.[row] ?? '']),
      )
      const expected = Buffer.concat(rows.flat().map((part) => Buffer.from(part)))
      expect(unpack([{ frame, separator: '|', columns }])).toEqual(expected)
    }),
    { ...SEEDED, numRuns: 1000 },
  )
})
