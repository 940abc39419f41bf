import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { splitRequest } from '../../src/key/address.ts'
import { sha256 } from '../../src/key/digest.ts'
import { parseJson, stringifyJson } from '../../src/key/json.ts'
import { anthropicMessages } from '../../src/protocols/anthropic.ts'
import { entryText, layOut } from '../../src/recordings/layout.ts'
import { anyJson, chatRequest, keyOf, randomness, read, respell, SEEDED, saying } from './support.ts'

function* changesTo(value) {
  if (typeof value !== 'object' || !value) {
    yield typeof value === 'string'
      ? `${value} `
      : typeof value === 'number'
        ? value === 1
          ? 2
          : 1
        : `${value}`
    return
  }
  const copy = () => (Array.isArray(value) ? [...value] : { ...value })
  if (Array.isArray(value)) yield* [[...value, null], ...(value.length > 0 ? [value.slice(1)] : [])]
  else yield { ...value, 'an unknown member': null }
  for (const name of Object.keys(value)) {
    // Ids are labels, which have tests of their own.
    if (name === 'id' || name === 'tool_call_id') continue
    for (const changed of changesTo(value[name]))
      yield Object.defineProperty(copy(), name, { value: changed })
  }
}

describe('spelling is not meaning', () => {
  test('respelling a request keeps its key', () => {
    fc.assert(
      fc.property(chatRequest, randomness, (request, random) => {
        expect(keyOf(respell(request, random))).toBe(keyOf(request))
      }),
      SEEDED,
    )
  })

  test('any single change of meaning changes the key', () => {
    fc.assert(
      fc.property(chatRequest, (request) => {
        const key = keyOf(request)
        for (const changed of changesTo(request))
          expect(keyOf(changed), JSON.stringify(changed)).not.toBe(key)
      }),
      { ...SEEDED, numRuns: 60 },
    )
  })

  test.each([
    ['{"seed":9007199254740993}', '{"seed":9007199254740992}'],
    ['{"t":0.1}', '{"t":0.10000000000000001}'],
    ['{"t":1e400}', '{"t":1e401}'],
    ['{"t":1}', '{"t":"1"}'],
    ['{"schema":{"a":1,"b":2}}', '{"schema":{"b":2,"a":1}}'],
    ['{"schema":{"2":0,"1":0}}', '{"schema":{"1":0,"2":0}}'],
    ['{"t":1,"t":2}', '{"t":2,"t":1}'],
    ['{"messages":[1],"messages":[2]}', '{"messages":[2],"messages":[1]}'],
    ['{"messages":[1,2]}', '{"messages":[12]}'],
    ['{"messages":[]}', '{}'],
    ['{"t":"\\ud800"}', '{"t":"\\ud801"}'],
    ['{"schema":{"user":"a"}}', '{"schema":{"user":"b"}}'],
    ['{"constructor":1}', '{"constructor":2}'],
  ])('%s is not %s', (one, other) => {
    expect(keyOf(one)).not.toBe(keyOf(other))
  })

  test('a number has one spelling at every size', () => {
    const decimal = fc.tuple(fc.bigInt({ min: 1n, max: 10n ** 30n }), fc.integer({ min: -40, max: 40 }))
    fc.assert(
      fc.property(decimal, ([digits, exponent]) => {
        const padded = `${digits}`.padStart(1 - exponent, '0')
        const plain =
          exponent >= 0
            ? `${digits}${'0'.repeat(exponent)}`
            : `${padded.slice(0, exponent)}.${padded.slice(exponent)}`
        expect(parseJson(plain)).toBe(parseJson(`${digits}e${exponent}`))
        expect(Number(parseJson(plain))).toBe(Number(plain))
      }),
      { ...SEEDED, numRuns: 2000 },
    )
  })

  test('excluded members have no bearing', () => {
    expect(keyOf({ ...saying('a'), user: 'x', metadata: { a: 1 } })).toBe(keyOf(saying('a')))
  })

  test('the key of a known request never changes', () => {
    const request = { ...saying('Name a river'), tools: [{ description: 'x'.repeat(3000) }] }
    expect(keyOf(request)).toMatchInlineSnapshot(
      `"cdcbd1e1d857dd5f20b4e7fbaf28aa956c690090c2ba31a6f3e290fd6bbca43f"`,
    )
  })
})

test('a long text hashes as its bytes do, wherever its surrogate pairs fall', () => {
  for (const text of ['🙂'.repeat(70_000), `a${'🙂'.repeat(70_000)}`])
    expect(sha256(text)).toBe(sha256(Buffer.from(text)))
})

test('a message with huge strings has the digest of its whole canonical text', () => {
  const content = ['é🙂'.repeat(400_000), 'short', '\0'.repeat(200_000)]
  const [{ text, digest }] = read({ messages: [{ role: 'user', content }] }).messages
  expect(text === JSON.stringify({ content, role: 'user' })).toBe(true)
  expect(digest).toBe(sha256(Buffer.from(`\n${text}`)))
})

test('a message with huge strings is stored as its whole text would be', () => {
  const huge = { role: 'user', content: ['é🙂'.repeat(400_000), 'short', 'A'.repeat(2 ** 20)] }
  const request = read({ messages: [{ role: 'system', content: 'Be brief.' }, huge] })
  const whole = { ...request, messages: request.messages.map((each) => ({ ...each, text: each.text })) }
  const [inPieces, asText] = [request, whole].map((each) => {
    const layout = layOut(each)
    return [
      entryText({ answer: { text: '' } }, each, layout),
      ...layout.shared.map((file) => sha256(file.bytes())),
    ]
  })
  expect(request.messages[1].pieces.length).toBeGreaterThan(1)
  expect(inPieces).toHaveLength(2)
  expect(inPieces).toEqual(asText)
})

test("a message's members are sorted as JavaScript sorts strings, not by their bytes", () => {
  const [{ text }] = read({ messages: [{ '\uff21': 1, '🙂': 2, é: 3 }] }).messages
  expect(text).toBe('{"é":3,"🙂":2,"\uff21":1}')
})

describe('the parser agrees with JSON.parse', () => {
  test('on values', () => {
    fc.assert(
      fc.property(anyJson, randomness, (value, random) => {
        expect(JSON.parse(stringifyJson(parseJson(respell(value, random))))).toEqual(value)
      }),
      SEEDED,
    )
  })

  test('on which damaged texts are still JSON', () => {
    const splice = fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom(...'{}[],:"\\0-.e+u \n\x00t'.split(''), ''))
    const accepts = (parse, text) => {
      try {
        parse(text)
        return true
      } catch {
        return false
      }
    }
    fc.assert(
      fc.property(anyJson, splice, (value, [at, removed, inserted]) => {
        const whole = JSON.stringify(value)
        const text = whole.slice(0, at % whole.length) + inserted + whole.slice((at % whole.length) + removed)
        expect(accepts(parseJson, text), text).toBe(accepts(JSON.parse, text))
      }),
      { ...SEEDED, numRuns: 5000 },
    )
  })

  test('on a string with millions of escapes', () => {
    const text = '\n"é'.repeat(2_000_000)
    expect(keyOf(JSON.stringify(saying(text)).replaceAll('é', '\\u00e9'))).toBe(keyOf(saying(text)))
  })

  test.each(['', '[]', '{"messages":[{},]}', '{"messages":[{}', '{"a":1}x', '{"messages":[],}'])(
    'refuses %j',
    (body) => {
      expect(() => read(body)).toThrow(/not valid JSON/)
    },
  )

  test('refuses bytes that are not UTF-8', () => {
    expect(() => read(Buffer.from('{"a":"\xff"}', 'latin1'))).toThrow(/UTF-8/)
  })

  test.each(['a', 'messages'])('takes 256 levels under %s and refuses 257', (name) => {
    const nested = (depth) => `{"${name}":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`
    expect(keyOf(nested(256))).toHaveLength(64)
    expect(() => read(nested(257))).toThrow(/nested over 256/)
  })
})

describe('tool-call ids', () => {
  const loop = (calls, results) => ({
    messages: [
      { role: 'assistant', tool_calls: calls.map((id, i) => ({ id, function: { name: `tool${i}` } })) },
      ...results.map((id, i) => ({ role: 'tool', tool_call_id: id, content: `result ${i}` })),
    ],
  })

  test('are labels', () => {
    expect(keyOf(loop(['a', 'b'], ['a', 'b']))).toBe(keyOf(loop(['y', 'x'], ['y', 'x'])))
  })

  test('still say which result answers which call', () => {
    expect(keyOf(loop(['a', 'b'], ['a', 'b']))).not.toBe(keyOf(loop(['a', 'b'], ['b', 'a'])))
  })

  test('stay literal when their call is not in the request', () => {
    expect(keyOf(loop(['a'], ['x']))).not.toBe(keyOf(loop(['a'], ['y'])))
    expect(keyOf(loop(['a'], ['{{reprise:call-0}}']))).not.toBe(keyOf(loop(['a'], ['a'])))
  })

  test("are labels in Anthropic's format, but not inside a tool's input", () => {
    const key = (id, input) => {
      const use = { role: 'assistant', content: [{ type: 'tool_use', id, name: 'f', input }] }
      const result = { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: 'ok' }] }
      return keyOf({ messages: [use, result] }, { protocol: anthropicMessages })
    }
    expect(key('a', { id: 'x' })).toBe(key('b', { id: 'x' }))
    expect(key('a', { id: 'a' })).not.toBe(key('b', { id: 'b' }))
  })
})

test('a destination keeps its query and loses its credentials', () => {
  const headers = { authorization: 'Bearer secret', 'anthropic-beta': 'b', 'user-agent': 'x' }
  const { address, credentials } = splitRequest('POST', 'http://h/p?key=k%2F&alt=sse', headers)
  expect(address).toMatchObject({ destination: 'http://h/p?alt=sse', headers: { 'anthropic-beta': 'b' } })
  expect(Object.keys(address.headers)).toHaveLength(1)
  expect(credentials).toEqual(['secret', 'k%2F', 'k/'])
})
