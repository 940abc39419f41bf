import fc from 'fast-check'
import { expect, test } from 'vitest'
import { pack, unpack } from '../../src/recordings/packing.ts'
import { SEEDED } from '../key/support.ts'

const delta = (text) => `data: {"id":"chatcmpl-1","choices":[{"delta":{"content":"${text}"}}]}\n\n`

test('packed events unpack to the same text, and no character is cut in two', () => {
  const middle = fc.constantFrom(
    '',
    'a',
    'aa',
    '"}}]}\n\n',
    '🙂',
    '🙃',
    '😂🙂',
    '🈂',
    'a long stretch of other text',
  )
  const event = fc.oneof(
    { weight: 8, arbitrary: middle.map(delta) },
    middle,
    fc.constant(delta('').repeat(2)),
  )
  fc.assert(
    fc.property(fc.array(event, { maxLength: 30, size: 'max' }), (events) => {
      const packed = pack(events)
      expect(unpack(packed).toString()).toBe(events.join(''))
      expect(JSON.stringify(packed)).not.toMatch(/\\ud[89a-f]/)
    }),
    { ...SEEDED, numRuns: 2000 },
  )
})

test('a run of like events reads as its text', () => {
  const words = ['The', ' Nile', ' is', ' long']
  expect(pack([...words.map(delta), 'data: [DONE]\n\n'])).toMatchObject([
    { middles: words },
    'data: [DONE]\n\n',
  ])
})
