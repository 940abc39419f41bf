import { expect, test } from 'vitest'
import { createReprise } from '../../src/index.ts'
import { makeField } from '../../src/key/request.ts'
import { conversationOf } from '../../src/report/entries/conversation.ts'
import { wires } from '../support/index.ts'
import { ask, project } from './project.ts'

const PIXEL = 'iVBORw0KGgo='

test('a tool loop reads the same in every protocol', async () => {
  const call = { id: 'call_1', name: 'look', input: { path: 'a.txt' } }
  const answer = {
    thinking: 'Hmm.',
    text: 'It is done.',
    toolCalls: [{ name: 'save', input: { to: 'b.txt' } }],
  }
  const { json, run } = await project({ script: () => answer })
  const turns = [
    { role: 'user', text: 'Is it done?' },
    { role: 'assistant', toolCalls: [call] },
    { role: 'tool', call, text: 'all done' },
  ] as const
  const { keys } = await run(
    wires.map((wire) => wire.request(structuredClone(turns) as any, { system: 'Be brief.', stream: true })),
  )

  expect(keys).toHaveLength(5)
  for (const key of keys) {
    const [entry] = await json('show', key)
    expect(entry.request.turns, entry.protocol).toMatchObject([
      { role: 'system', parts: [{ type: 'text', text: 'Be brief.' }] },
      { role: 'user', parts: [{ type: 'text', text: 'Is it done?' }] },
      { role: 'assistant', parts: [{ type: 'tool-call', name: 'look', arguments: '{"path":"a.txt"}' }] },
      {
        role: 'tool',
        parts: [
          { type: 'tool-result', name: 'look', parts: [{ text: expect.stringContaining('all done') }] },
        ],
      },
    ])
    expect(entry.answer, entry.protocol).toMatchObject([
      { type: 'reasoning', text: 'Hmm.' },
      { type: 'text', text: 'It is done.' },
      { type: 'tool-call', name: 'save', arguments: '{"to":"b.txt"}' },
    ])
  }
  expect(await json('verify')).toMatchObject({ ok: true })
})

function turnOf(message: object | string) {
  const text = typeof message === 'string' ? message : JSON.stringify(message)
  const address = { method: 'POST', destination: '', headers: {}, sample: undefined }
  const messages = [{ text, digest: '', fromModel: false }]
  return conversationOf({
    ...address,
    fields: [makeField('messages', '[]')],
    conversation: 'messages',
    messages,
  }).turns[0]!
}

const image = { type: 'media', kind: 'image', base64: PIXEL }
const png = { ...image, mediaType: 'image/png' }
const dataUrl = `data:image/png;base64,${PIXEL}`
const reasoning = { type: 'reasoning', text: 'Hmm.' }
const failed = { type: 'tool-result', id: 't', isError: true, parts: [{ type: 'text', text: 'no' }] }

test.each([
  ['a chat image', { type: 'image_url', image_url: { url: dataUrl } }, png],
  [
    'a linked image',
    { type: 'image_url', image_url: { url: 'https://a.test/b.png' } },
    { kind: 'image', name: 'https://a.test/b.png' },
  ],
  ['a Responses image', { type: 'input_image', image_url: dataUrl }, png],
  [
    'a Responses file',
    { type: 'input_file', filename: 'a.pdf', file_data: `data:application/pdf;base64,${PIXEL}` },
    { kind: 'file', name: 'a.pdf', base64: PIXEL },
  ],
  [
    'an Anthropic image',
    { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } },
    png,
  ],
  ['a Gemini image', { inline_data: { mime_type: 'image/png', data: PIXEL } }, png],
  [
    'a Gemini file',
    { fileData: { mimeType: 'audio/wav', fileUri: 'gs://a/b' } },
    { kind: 'audio', name: 'gs://a/b' },
  ],
  [
    'a DSH image',
    { type: 'image', attachment: { attachmentId: 'sha256:00' } },
    { kind: 'image', name: 'sha256:00' },
  ],
  ['Anthropic thinking', { type: 'thinking', thinking: 'Hmm.', signature: 's' }, reasoning],
  ['a Gemini thought', { thought: true, text: 'Hmm.' }, reasoning],
  ['DSH reasoning', { type: 'reasoning', text: 'Hmm.' }, reasoning],
  [
    'a DSH tool call',
    { type: 'tool-call', id: 't', name: 'look', arguments: '{}' },
    { type: 'tool-call', id: 't', name: 'look', arguments: '{}' },
  ],
  [
    'a DSH tool error',
    { type: 'tool-result', toolCallId: 't', isError: true, content: [{ type: 'text', text: 'no' }] },
    failed,
  ],
  [
    'an Anthropic tool error',
    { type: 'tool_result', tool_use_id: 't', is_error: true, content: 'no' },
    failed,
  ],
  [
    'an unknown block',
    { type: 'hologram', depth: 3 },
    { type: 'other', json: '{"type":"hologram","depth":3}' },
  ],
])('%s is read', (_, block, part) => {
  expect(turnOf({ role: 'user', content: [block] }).parts).toMatchObject([part])
})

test('bare images, reasoning items and long numbers are read', () => {
  expect(turnOf({ role: 'user', content: '', images: [PIXEL] }).parts).toEqual([image])
  expect(turnOf({ type: 'reasoning', summary: [{ type: 'summary_text', text: 'Hmm.' }] })).toEqual({
    role: 'assistant',
    parts: [reasoning],
  })
  const text = '{"role":"assistant","content":[{"type":"tool_use","input":{"id":12345678901234567891}}]}'
  expect(turnOf(text).parts).toMatchObject([{ arguments: '{"id":12345678901234567891}' }])
})

test('requests with no conversation, and answers that are not text, can be shown', async () => {
  const { cli, json, run, cache } = await project({
    script: [
      { body: `{"data":[{"b64_json":"${PIXEL}"}]}` },
      { body: Buffer.from([0xff, 0xfb, 0]), headers: { 'content-type': 'audio/mpeg' } },
      { body: '{"data":[{"embedding":[0.5]}]}' },
    ],
  })
  const { keys } = await run([
    { path: '/openai/v1/images/generations', body: { prompt: 'An oak' } },
    { path: '/openai/v1/audio/speech', body: { input: 'Hello' } },
    { path: '/openai/v1/embeddings', body: { input: ['oak', 'elm'] } },
  ])
  const library = createReprise({ cache })
  await library.tool('search', async (query: string) => ({ hits: query.length }))('oaks')
  await library.close()
  const show = async (key: string) => (await cli('show', key)).stdout

  expect(await show(keys[0]!)).toMatch(/user\n {2}An oak\n.*\[image 8 B\]/s)
  expect(await show(keys[1]!)).toMatch(/Hello.*\[audio audio\/mpeg 3 B\]/s)
  expect(await show(keys[2]!)).toMatch(/oak\n {2}elm\n.*"embedding":\[0.5\]/s)
  expect(await show((await json('ls')).entries[0].id)).toMatch(
    /\[tool call search\]\n +\["oaks"\].*\{"hits":4\}/s,
  )
  expect(await json('verify')).toMatchObject({ ok: true, entries: 4 })
})

test('a long message is shortened unless --full is given', async () => {
  const { cli, run } = await project()
  const [key] = (await run([ask(`start ${'x'.repeat(9000)} middle ${'x'.repeat(9000)} end`)])).keys
  expect((await cli('show', key!)).stdout).toMatch(/start x+\n.*left out.*\n +x+ end/)
  expect((await cli('show', key!, '--full')).stdout).toContain('middle')
})
