import fc from 'fast-check'
import { Body } from '../../src/key/body.ts'
import { RequestReader } from '../../src/key/reader.ts'
import { Tokenizer } from '../../src/key/tokens.ts'
import { resolveValues } from '../../src/key/values.ts'
import { openaiChat } from '../../src/protocols/openai-chat.ts'

export const SEEDED = { seed: 7411, numRuns: 200 }
export const ADDRESS = {
  method: 'POST',
  destination: 'http://127.0.0.1:9/v1',
  headers: {},
  sample: undefined,
}

export function tokenizer(values = {}, credentials = []) {
  return new Tokenizer(resolveValues(values), credentials)
}

/** Reads with a reader that has seen nothing. */
export function read(body, { protocol = openaiChat, values = {}, credentials = [], address = {} } = {}) {
  const bytes = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body)
  const tokens = tokenizer(values, credentials)
  return new RequestReader().read({ ...ADDRESS, ...address }, Body.from(bytes), protocol.request, tokens)
}

export const keyOf = (body, options?) => read(body, options).key

export const saying = (content) => ({ model: 'm', messages: [{ role: 'user', content }] })

export const text = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary' }),
  fc.constantFrom('"]}', '\\', '\ud800', 'a/b\n', '{{reprise:workspace}}', '東京 🙂'),
)

const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    text,
    fc.integer(),
    fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => number + 0),
    fc.constantFrom(true, false, null),
    fc.array(tie('json'), { maxLength: 3 }),
    fc.dictionary(text, tie('json'), { maxKeys: 3 }),
  ),
}))
export const anyJson = json

/** Marks an object whose members may come in any order. */
const LEVEL = Symbol('level')
const level = (model) => fc.record(model).map((object) => ({ ...object, [LEVEL]: true }))

export const chatMessage = fc.oneof(
  level({ role: fc.constantFrom('user', 'system'), content: text }),
  level({ role: fc.constant('user'), content: fc.array(level({ type: fc.constant('text'), text })) }),
  level({ role: fc.constant('tool'), tool_call_id: fc.constantFrom('a', 'b', 'c'), content: text }),
  level({
    role: fc.constant('assistant'),
    tool_calls: fc.array(
      level({ id: fc.constantFrom('a', 'b'), function: level({ name: text, arguments: text }) }),
      { maxLength: 2 },
    ),
  }),
)

export const chatRequest = level({
  model: text,
  messages: fc.array(chatMessage, { maxLength: 5 }),
  tools: fc.array(level({ function: level({ name: text, parameters: json }) }), { maxLength: 2 }),
  vendor_knob: json,
})

/** Writes JSON as some other serialiser might: `random` gives whole numbers. */
export function respell(value, random) {
  const pick = (...choices) => choices[random() % choices.length]
  const space = () => pick('', '', ' ', '\n\t', '\r\n')
  const escape = (unit) => {
    const hex = unit.charCodeAt(0).toString(16).padStart(4, '0')
    const plain = unit === '/' ? pick('/', '\\/') : JSON.stringify(unit).slice(1, -1)
    return pick(plain, plain, `\\u${hex}`, `\\u${hex.toUpperCase()}`)
  }
  const write = (each) => {
    if (typeof each === 'string')
      return pick(JSON.stringify(each), `"${each.split('').map(escape).join('')}"`)
    if (Number.isSafeInteger(each) && each !== 0) return pick(`${each}`, `${each}.00`, `${each}0e-1`)
    if (typeof each === 'number')
      return pick(`${each}`, each.toExponential(), each.toExponential().toUpperCase())
    if (typeof each !== 'object' || !each) return JSON.stringify(each)
    if (Array.isArray(each)) return `[${each.map((item) => space() + write(item)).join(',')}${space()}]`
    const members = Object.entries(each).map(([name, item]) => ({ rank: random(), name, item }))
    if (each[LEVEL]) members.sort((a, b) => a.rank - b.rank)
    return `{${members.map(({ name, item }) => `${space()}${write(name)}${space()}:${write(item)}`).join(',')}}`
  }
  return space() + write(value) + space()
}

export const randomness = fc.infiniteStream(fc.nat()).map((stream) => () => stream.next().value)
