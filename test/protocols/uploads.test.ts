import OpenAI, { toFile } from 'openai'
import { expect, test } from 'vitest'
import { Body } from '../../src/key/body.ts'
import { restateUpload } from '../../src/protocols/multipart.ts'
import { serve, startProvider } from '../support/index.ts'
import { ALL_BYTES, json, typed, upload } from './samples.ts'

const PATH = '/openai/v1/audio/transcriptions'
const startTranscriber = () => startProvider((_, i) => json({ text: `take ${i}` }))

test("the SDK's upload hits whatever its boundary, and misses if a byte or the file's name changes", async () => {
  const provider = await startTranscriber()
  const proxy = await serve({ provider })
  const openai = new OpenAI({ baseURL: `${proxy.url}/openai/v1`, apiKey: 'test-key' })
  const transcribe = async (bytes: Buffer, name = 'a.wav') =>
    (await openai.audio.transcriptions.create({ model: 'm', file: await toFile(bytes, name) })).text
  // Over the parser's own default limit.
  const audio = Buffer.alloc(3 * 2 ** 20, ALL_BYTES)
  const changed = Buffer.from(audio).fill(7, 2 ** 21, 2 ** 21 + 1)

  expect([
    await transcribe(audio),
    await transcribe(audio),
    await transcribe(changed),
    await transcribe(audio, 'a.mp3'),
  ]).toEqual(['take 0', 'take 0', 'take 1', 'take 2'])
  expect(provider.requests[0]!.bytes.includes(audio)).toBe(true)
})

test('the order of fields counts only among those of one name', async () => {
  const provider = await startTranscriber()
  const proxy = await serve({ provider })
  const [one, two] = [Buffer.from('one'), Buffer.from('two')]
  const calls = [
    upload(PATH, [
      ['model', 'm'],
      ['file', one],
      ['file', two],
    ]),
    upload(
      PATH,
      [
        ['file', one],
        ['model', 'm'],
        ['file', two],
      ],
      'another-boundary',
    ),
    upload(PATH, [
      ['model', 'm'],
      ['file', two],
      ['file', one],
    ]),
    upload(PATH, [
      ['model', 'm'],
      ['file', 'one'],
      ['file', 'two'],
    ]),
    upload(PATH, [
      ['model', 'm'],
      ['file', one],
      ['file', two],
      ['__proto__', 'x'],
    ]),
  ]
  const outcomes = []
  for (const call of calls) outcomes.push((await proxy.send(call)).outcome)
  expect(outcomes).toEqual(['miss', 'hit', 'miss', 'miss', 'miss'])
  expect(provider.requests[0]!.bytes).toEqual(calls[0]!.body)
})

const FILE = 'Content-Disposition: form-data; name="file"; filename="a.wav"'

function onePart(head: string, { boundary = 'one', before = '', after = '', type = 'form-data' } = {}) {
  return {
    path: PATH,
    headers: { 'content-type': `multipart/${type}; boundary=${boundary}` },
    body: `${before}--${boundary}\r\n${head}\r\n\r\nsound\r\n--${boundary}--\r\n${after}`,
  }
}

test('whatever the parser drops from an upload is still in its key, but for the boundary', async () => {
  const proxy = await serve({ provider: await startTranscriber() })
  const named = (name: string) => FILE.replace('a.wav', name)
  const heads = [
    FILE,
    ...['\u2028', '\u2029', '\n', '\r', '\r\n ', '"'].flatMap((end) =>
      ['1', '2'].map((rest) => named(`a.wav${end}${rest}`)),
    ),
    ...['; filename="a.wav"', "; filename*=utf-8''a.wav"].map((last) => named('b.mp3') + last),
    ...['; size=1', '; size=2', '; FILENAME="b.mp3"', '\r\nno colon', '\r\nContent-Length: 2'].map(
      (more) => FILE + more,
    ),
    ...['', '\u2028x', '\u00a0'].map((more) => `${FILE}\r\nContent-Type: audio/wav${more}`),
    `${FILE}\r\nContent-Type: a, b`,
    `${FILE}\r\nContent-Type: a\r\nContent-Type: b`,
    FILE.replace('form-data', 'attachment'),
    FILE.replace(':', ' :'),
    `\ufeff${FILE}`,
  ]
  const others = [{ before: 'x\r\n' }, { after: 'x' }, { type: 'mixed' }, { type: 'form-data; charset=gbk' }]
  for (const [boundary, outcome] of [
    ['one', 'miss'],
    ['another', 'hit'],
  ]) {
    const calls = [
      ...heads.map((head) => onePart(head, { boundary })),
      ...others.map((other) => onePart(FILE, { boundary, ...other })),
    ]
    for (const call of calls) expect((await proxy.send(call)).outcome, call.body).toBe(outcome)
  }
})

test.each([
  ['OkHttp', `${FILE}\r\nContent-Length: 5`],
  ['.NET', "Content-Disposition: form-data; name=file; filename=a.wav; filename*=utf-8''a.wav"],
  ['lower case', FILE.toLowerCase()],
])('an upload as %s spells it has the same key as any other', async (_, head) => {
  const restated = async ({ body, headers }) => (await restateUpload(Body.from(body), headers)).text()
  expect(await restated(onePart(head))).toBe(await restated(onePart(FILE)))
})

test('an upload that is cut short or has no boundary is refused, with the cause', async () => {
  const provider = await startTranscriber()
  const proxy = await serve({ provider })
  const call = upload(PATH, [
    ['model', 'm'],
    ['file', ALL_BYTES],
  ])
  const broken = [
    { ...call, body: call.body.subarray(0, -40) },
    { ...call, headers: { 'content-type': 'multipart/form-data' } },
    { ...call, body: '' },
  ]
  for (const each of broken) {
    expect(await proxy.send(each)).toMatchObject({
      status: 400,
      text: expect.stringContaining('The upload cannot be read'),
    })
  }
  expect(provider.requests).toEqual([])
})

test.each([
  ['every byte value', ALL_BYTES],
  ['silence, which is also valid text', Buffer.alloc(480)],
  ['what looks like a byte order mark and line ends', Buffer.from('\ufeff\r\n\r')],
])('speech holding %s replays byte for byte', async (_, audio) => {
  const provider = await startProvider([typed('audio/pcm', audio)])
  const recorder = await serve({ provider })
  async function speak({ url }: { url: string }) {
    const { speech } = new OpenAI({ baseURL: `${url}/openai/v1`, apiKey: 'test-key' }).audio
    return Buffer.from(
      await (await speech.create({ model: 'm', voice: 'alloy', input: 'Hello' })).arrayBuffer(),
    )
  }
  expect(await speak(recorder)).toEqual(audio)
  expect(await speak(await serve({ provider, cwd: recorder.cwd, args: ['--mode', 'strict'] }))).toEqual(audio)
})
