import OpenAI, { toFile } from 'openai'
import { expect, test } from 'vitest'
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
