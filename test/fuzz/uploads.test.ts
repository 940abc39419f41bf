// Multipart uploads, against the FormData of Node's own fetch.
import { createHash } from 'node:crypto'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Body } from '../../src/key/body.ts'
import { restateUpload } from '../../src/protocols/multipart.ts'
import { ALL_BYTES, upload } from '../protocols/samples.ts'
import { byteEdits, cases, chunked, chunkSizes, edited, outcomeOf, TIMEOUT } from './support.ts'

const restated = async (type: string, chunks: Buffer[]) =>
  JSON.parse((await restateUpload(new Body(chunks), { 'content-type': type })).text())

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex')
const essence = (part) => (typeof part === 'string' ? part : `${part.filename} ${part.sha256}`)

/** Each name's texts and files, in order. */
const ourView = (members) =>
  new Map(Object.entries(members).map(([name, parts]) => [name, [parts].flat().map(essence)]))

async function nodesView(type: string, bytes: Buffer) {
  const view = new Map()
  for (const [name, part] of await new Response(bytes, { headers: { 'content-type': type } }).formData()) {
    const described =
      typeof part === 'string'
        ? part
        : { filename: part.name, sha256: sha256(Buffer.from(await part.arrayBuffer())) }
    view.set(name, [...(view.get(name) ?? []), essence(described)])
  }
  return view
}

const content = fc
  .array(fc.constantFrom('a', 'é', '🙂', '\r\n', '--', '\r\n--', '"', ' ', '\0', '------formdata-undici-0'))
  .map((pieces) => pieces.join(''))
const name = fc.constantFrom('model', 'file', 'image[]', '__proto__', 'a b', 'a;b', 'é', 'name=x')
const filename = fc.constantFrom('a.wav', 'a b;c.png', '東京.mp3', '../a')
const file = fc
  .tuple(fc.oneof(content, fc.uint8Array()), filename)
  .map(([bytes, called]) => new File([bytes], called))

test('an upload is read as Node reads it, in any chunks', TIMEOUT, async () => {
  const form = fc.array(fc.tuple(name, fc.oneof(content, file)), { minLength: 1, maxLength: 5 })
  const property = fc.asyncProperty(form, chunkSizes, async (parts, sizes) => {
    const data = new FormData()
    for (const [called, part] of parts) data.append(called, part)
    const encoded = new Response(data)
    const type = encoded.headers.get('content-type')!
    const bytes = Buffer.from(await encoded.arrayBuffer())
    expect(ourView(await restated(type, chunked(bytes, sizes)))).toEqual(await nodesView(type, bytes))
  })
  await fc.assert(property, cases(150))
})

test(
  'a damaged upload is refused by name, or has another key if it means something else',
  TIMEOUT,
  async () => {
    const { headers, body } = upload('', [
      ['model', 'model-a'],
      ['file', ALL_BYTES.subarray(120, 140)],
      ['prompt', 'A river'],
    ])
    const type = headers!['content-type']!
    const [original, meaning] = [await restated(type, [body]), await nodesView(type, body)]
    const edits = byteEdits(
      '--boundary-1',
      '\r\n--boundary-1\r\n',
      '\r\n--boundary-1--',
      '; filename="b"',
      '\r\n\r\n',
    )
    const property = fc.asyncProperty(edits, async (changes) => {
      const bytes = edited(body, changes)
      const { value, error } = await outcomeOf(() => restated(type, [bytes]))
      if (error) {
        expect(error).toMatchObject({ code: 'reprise_malformed' })
        return
      }
      if (JSON.stringify(value) !== JSON.stringify(original)) return
      expect((await outcomeOf(() => nodesView(type, bytes))).value ?? meaning).toEqual(meaning)
    })
    await fc.assert(property, cases(800))
  },
)
