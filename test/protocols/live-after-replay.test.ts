// Conversations that lean on what the provider signed or kept.
import { createHash } from 'node:crypto'
import { expect, test } from 'vitest'
import {
  anthropic,
  type Call,
  openaiResponses,
  type ProviderRequest,
  type Reply,
  runCalls,
  type Script,
  startProvider,
  tempDir,
} from '../support/index.ts'
import { json } from './samples.ts'

async function attempts(script: Script) {
  const provider = await startProvider(script)
  const cache = tempDir()
  return (cwd: string, calls: Call[], mode = 'read-write') =>
    runCalls(calls, { provider, cwd, args: ['--cache', cache, '--mode', mode] })
}

const rejection = (status: number, error: object) => ({ status, body: JSON.stringify({ error }) })

/** Signs each thinking block together with all that came before it, and checks that on the way back. */
function bindingModel({ json: { system, messages, thinking } }: ProviderRequest): Reply {
  const sign = (count: number) =>
    createHash('sha256')
      .update(JSON.stringify([system, messages.slice(0, count)]))
      .digest('base64')
  const at = messages.findIndex(
    (each: any, i: number) => each.role === 'assistant' && each.content[0].signature !== sign(i),
  )
  if (at < 0 || thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block') {
    return { thinking: 'Let me see.', signature: sign(messages.length), text: 'Done.' }
  }
  const message = `messages.${at}.content.0: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`
  return rejection(400, { type: 'invalid_request_error', message })
}

test('thinking bound to another path replays in full, and a live turn after it is explained', async () => {
  const run = await attempts(bindingModel)
  const [first, second] = [tempDir(), tempDir()]
  async function converse(cwd: string, followUp: string, mode?: string, extra = {}) {
    const opening = anthropic.request('Start', { system: `You work in ${cwd}`, extra })
    const { content } = JSON.parse((await run(cwd, [opening], mode)).answers[0]!.text)
    const messages = [
      ...opening.body.messages,
      { role: 'assistant', content },
      { role: 'user', content: followUp },
    ]
    const { answers, stderr } = await run(cwd, [{ ...opening, body: { ...opening.body, messages } }], mode)
    return { ...answers[0]!, stderr }
  }

  expect(await converse(first, 'Go on')).toMatchObject({ status: 200, outcome: 'miss' })
  expect(await converse(second, 'Go on', 'strict')).toMatchObject({ status: 200, outcome: 'hit' })

  const refused = await converse(second, 'Go another way')
  expect(refused).toMatchObject({
    status: 400,
    text: expect.stringContaining('bound to a different conversation'),
  })
  expect(refused.stderr).toMatch(/another workspace path[^]*--mode record[^]*same path[^]*drop_block/)

  // Each remedy works.
  const dropping = { thinking: { block_binding: { prefix_mismatch_behavior: 'drop_block' } } }
  await converse(first, 'Go on', 'read-write', dropping)
  expect(await converse(second, 'Go another way', 'read-write', dropping)).toMatchObject({ status: 200 })
  expect(await converse(first, 'Go a third way')).toMatchObject({ status: 200, outcome: 'miss' })
  expect(await converse(second, 'Go another way', 'record')).toMatchObject({ status: 200 })
})

/** Keeps its responses until `kept` is cleared, and encrypts reasoning for one account. */
function keepingModel(kept: Set<string>) {
  return (
    { json: { previous_response_id: previous, input }, headers }: ProviderRequest,
    i: number,
  ): Reply => {
    if (previous && !kept.has(previous)) {
      return rejection(400, {
        code: 'previous_response_not_found',
        message: `Previous response with id '${previous}' not found.`,
      })
    }
    for (const { type, id, encrypted_content } of input) {
      if (type === 'item_reference' && !kept.has(id))
        return rejection(404, { message: `Item with id '${id}' not found.` })
      if (type === 'reasoning' && encrypted_content !== headers['openai-project']) {
        return rejection(400, { code: 'invalid_encrypted_content', message: 'It could not be verified.' })
      }
    }
    kept.add(`resp_${i}`)
    return {
      thinking: 'Let me see.',
      signature: String(headers['openai-project']),
      text: 'Done.',
      extra: { id: `resp_${i}` },
    }
  }
}

test.each<[string, (answer: any) => object, RegExp]>([
  [
    'an expired response',
    ({ id }) => ({ previous_response_id: id }),
    /expired[^]*--mode record[^]*store: false/,
  ],
  ['an expired item', ({ id }) => ({ input: [{ type: 'item_reference', id }] }), /expired[^]*--mode record/],
  [
    "another account's reasoning",
    ({ output }) => ({ input: [output[0]] }),
    /another account[^]*--mode record/,
  ],
])('a chain through %s replays, and a live turn after it is explained', async (_, link, advice) => {
  const kept = new Set<string>()
  const run = await attempts(keepingModel(kept))
  const cwd = tempDir()
  const ask = (project: string, extra = {}) =>
    openaiResponses.request('Go', { headers: { 'openai-project': project }, extra })

  const linked = link(JSON.parse((await run(cwd, [ask('one')])).answers[0]!.text))
  expect((await run(cwd, [ask('one', linked)])).answers).toMatchObject([{ status: 200 }])
  kept.clear()

  const { answers, stderr } = await run(cwd, [
    ask('two'),
    ask('two', linked),
    ask('two', { ...linked, top_p: 0 }),
  ])
  expect(answers.map(({ outcome, status }) => [outcome, status === 200])).toEqual([
    ['hit', true],
    ['hit', true],
    ['miss', false],
  ])
  expect(stderr).toMatch(advice)
})

test('other errors get no such advice', async () => {
  const run = await attempts([rejection(404, { message: 'The model m was not found.' })])
  expect((await run(tempDir(), [openaiResponses.request('Go')])).stderr).not.toContain('--mode record')
})

test('a turn that only names the one before it is rebound too', async () => {
  const [first, second] = [tempDir(), tempDir()]
  const run = await attempts(({ path }) =>
    path === '/api/generate'
      ? json({ response: `${first}/a`, done: true, done_reason: 'stop' })
      : { text: `${first}/a` },
  )
  const calls = [
    openaiResponses.request('Go on', { extra: { previous_response_id: 'resp_1' } }),
    anthropic.request('Go on', { extra: { thread: { type: 'continue', previous_message_id: 'msg_1' } } }),
    { path: '/ollama/api/generate', body: { prompt: 'Go on', context: [1, 2] } },
  ]
  await run(first, calls)
  const { answers } = await run(second, calls, 'strict')
  expect(answers.map(({ text }) => text)).toEqual(calls.map(() => expect.stringContaining(`${second}/a`)))
})

test.each([false, true])(
  "a live turn after replayed ones that the provider keeps names this attempt's directory (streamed: %s)",
  async (stream) => {
    const [first, second, third] = [tempDir(), tempDir(), tempDir()]
    const run = await attempts(() => ({ text: `Write ${first}/a` }))
    const opening = (at) => openaiResponses.request(`Work in ${at}`, { stream })
    const fork = openaiResponses.request('Fork', { stream, extra: { previous_response_id: 'resp_1' } })
    await run(first, [opening(first)])

    for (const [at, mode, outcome] of [
      [second, 'read-write', 'miss'],
      [third, 'strict', 'hit'],
      [first, 'strict', 'hit'],
    ]) {
      const { answers } = await run(at, [opening(at), fork], mode)
      expect(answers[1].outcome).toBe(outcome)
      expect(openaiResponses.textOf(answers[1].text)).toBe(`Write ${at}/a`)
    }
  },
)
