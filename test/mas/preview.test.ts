import fc from 'fast-check'
import { expect, test } from 'vitest'
import { indentedJson, membersOf, pythonJson } from '../../src/recordings/mas-file/json-text.ts'
import { previewOf } from '../../src/recordings/mas-file/preview.ts'

const preview = (messages: object[], tools?: object[]) =>
  previewOf(JSON.stringify({ model: 'm', messages, tools }))

test('a preview holds the messages and tool names', () => {
  const calls = [{ id: 'c1', function: { name: 'dig', arguments: '{"depth":2}' } }, {}]
  const messages = [
    { role: 'system', content: 'You garden.' },
    { role: 'user', content: ' Beds:\r\n\n\tleeks\u2028kale \n' },
    { role: 'assistant', content: 'left out', tool_calls: calls },
    { role: 'tool', tool_call_id: 'c1', content: 'dug' },
    { role: 'tool', content: ' ' },
    { role: 'assistant', content: null, tool_calls: [] },
    { content: '\x1f\x85\ufeffodd' },
  ]
  expect(preview(messages, [{ function: { name: 'dig' } }, { name: 'sow' }, {}])?.split('\n')).toEqual([
    '[system]  (single API message; section tags below are text, not roles)',
    '  You garden.',
    '[user]',
    '  Beds:',
    '  ',
    '  \tleeks',
    '  kale',
    '[assistant tool_calls]',
    '  id=c1 name=dig',
    '  id=None name=None',
    '[tool call_id=c1]',
    '  dug',
    '[tool call_id=?]',
    '  (empty)',
    '[?]',
    '  \ufeffodd',
    '[tools]  (included in API payload)',
    '  - dig',
    '  - sow',
    '  - ?',
  ])
})

test('content parts are printed as Python prints them', () => {
  const content = '[{"b":"\\u00e9\\/,:","2":1.0,"1":[1e3,1E-5,1.50,1e16,12345678901234567890]}]'
  expect(previewOf(`{"messages":[{"role":"user","content":${content}}]}`)).toBe(
    '[user]\n  [{"b": "é/,:", "2": 1.0, "1": [1000.0, 1e-05, 1.5, 1e+16, 12345678901234567890]}]',
  )
})

test('what MAS could not have sent has no preview', () => {
  expect(preview([{ role: 'tool', content: [{ type: 'text', text: 'x' }] }])).toBeUndefined()
  expect(preview([{ role: 'user', content: { text: 'x' } }])).toBeUndefined()
  expect(preview([{ role: 'user', content: '\ud83c' }])).toBeUndefined()
})

test('splitting and printing JSON as text keeps its value', () => {
  const key = fc.string({ unit: fc.constantFrom('"', '\\', ',', ':', '{', ']', 'é', 'a') })
  const value = fc.oneof(key, fc.jsonValue({ stringUnit: 'binary' }))
  fc.assert(
    fc.property(fc.dictionary(key, value), fc.constantFrom('', '\t'), (object, indent) => {
      const text = JSON.stringify(object, null, indent)
      const members = [...membersOf(text)].map(([name, each]) => [name, JSON.parse(each)])
      expect(Object.fromEntries(members)).toEqual(JSON.parse(text))
      expect(JSON.parse(pythonJson(text))).toEqual(JSON.parse(text))
      expect(JSON.parse(indentedJson(text, 0))).toEqual(JSON.parse(text))
    }),
    { seed: 5, numRuns: 300 },
  )
  const nested = { a: [], b: {}, c: [[1, { d: [] }], {}] }
  expect(indentedJson(JSON.stringify(nested), 0)).toBe(JSON.stringify(nested, null, 2))
})
