import fc from 'fast-check'

/** FUZZ_RUNS multiplies every fuzzer's number of cases, and FUZZ_SEED picks other cases. */
const times = Number(process.env.FUZZ_RUNS ?? 1)
const seed = Number(process.env.FUZZ_SEED ?? 7411)

export const cases = (count: number) => ({ seed, numRuns: Math.ceil(count * times) })
export const TIMEOUT = { timeout: 60_000 * Math.max(1, times) }

/** Evenly spread, where `fc.nat` would favour both ends. */
export const anywhere = fc.noBias(fc.nat({ max: 2 ** 24 }))

const SYNTAX = [
  ...'{}[],:"\\/ \t\r\n0-.eE\ufeff\0\u2028é'.split(''),
  ...'\r\n \n\n 🙂 \\u \\ud800 null true 1e999 "" [] {}'.split(' '),
]

/** A few edits to bytes: cuts, copies, flipped bits, and pieces of syntax or of `words`. */
export function byteEdits(...words: string[]) {
  const piece = fc.oneof(
    { weight: 4, arbitrary: fc.constantFrom(...SYNTAX, ...words).map((text) => Buffer.from(text)) },
    {
      weight: 1,
      arbitrary: fc.uint8Array({ minLength: 1, maxLength: 2 }).map((bytes) => Buffer.from(bytes)),
    },
  )
  const edit = fc.record({
    kind: fc.constantFrom('insert', 'insert', 'replace', 'delete', 'flip', 'copy', 'truncate'),
    at: anywhere,
    from: anywhere,
    length: fc.integer({ min: 1, max: 40 }),
    piece,
  })
  return fc.array(edit, { minLength: 1, maxLength: 3 })
}

export function edited(content: string | Buffer, edits): Buffer {
  return edits.reduce((bytes: Buffer, { kind, length, piece, ...places }) => {
    const [at, from] = [places.at % (bytes.length + 1), places.from % (bytes.length + 1)]
    const splice = (removed, added = Buffer.alloc(0)) =>
      Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)])
    if (kind === 'insert') return splice(0, piece)
    if (kind === 'replace') return splice(piece.length, piece)
    if (kind === 'delete') return splice(length)
    if (kind === 'flip') return splice(1, Buffer.of((bytes[at] ?? 0) ^ (1 << (length % 8))))
    return kind === 'copy' ? splice(0, bytes.subarray(from, from + length)) : bytes.subarray(0, at)
  }, Buffer.from(content))
}

const ODD_SCALARS = [undefined, null, true, 0, -1, 1.5, 1e21, '', 'x', '__proto__', '\u001b[31m\n', '../../a']
const ODD_VALUES = [...ODD_SCALARS, [], [null], [[]], ['x'], [1, 2], {}, { toString: null }, { length: 1e9 }]

/** Edits that leave JSON whole: a value is removed, or becomes one of another kind. */
export const valueEdits = fc.array(
  fc.record({ at: anywhere, value: fc.noBias(fc.constantFrom(...ODD_VALUES)) }),
  { minLength: 1, maxLength: 2 },
)

export function withValues(original, edits) {
  const root = structuredClone(original)
  for (const { at, value } of edits) {
    const places = placesIn(root)
    if (places.length === 0) break
    const [holder, name] = places[at % places.length]
    if (value !== undefined) holder[name] = structuredClone(value)
    else if (Array.isArray(holder)) holder.splice(Number(name), 1)
    else delete holder[name]
  }
  return root
}

function placesIn(value) {
  if (typeof value !== 'object' || value === null) return []
  return Object.keys(value).flatMap((name) => [[value, name], ...placesIn(value[name])])
}

export const chunkSizes = fc.array(
  fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 900 })),
  {
    minLength: 1,
    maxLength: 8,
  },
)

/** Takes `sizes` round and round. */
export function chunked(bytes: Buffer, sizes: number[]) {
  const chunks: Buffer[] = []
  for (let at = 0; at < bytes.length; at += chunks.at(-1)!.length)
    chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]!))
  return chunks
}

const utf8 = new TextDecoder('utf-8', { fatal: true })

/** Undefined unless the bytes are JSON in UTF-8. */
export function jsonOf(bytes: Uint8Array) {
  try {
    return JSON.parse(utf8.decode(bytes))
  } catch {
    return undefined
  }
}

/** The value, or the error that was thrown. */
export async function outcomeOf(work: () => unknown): Promise<{ value?: any; error?: any }> {
  try {
    return { value: await work() }
  } catch (error) {
    return { error }
  }
}
