import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Body } from '../../src/key/body.ts'
import { restateLongPrompt } from '../../src/protocols/long-prompt.ts'
import { randomness, respell, SEEDED, text } from '../key/support.ts'
import { contentsOf, runCalls, serve, startProvider, tempDir } from '../support/index.ts'
import { json } from './samples.ts'

const restated = async (body: string) => JSON.parse((await restateLongPrompt(Body.from(body))).text())
const lines = fc.array(fc.oneof(text, fc.constantFrom('\\n', '\\', '\\u000a', '"')), {
  maxLength: 90,
  size: 'max',
})

test('a prompt is cut in the same places however it is spelled and whatever came before, and loses nothing', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(lines, { minLength: 1, maxLength: 4 }), randomness, async (turns, random) => {
      let prompt = ''
      for (const turn of turns) {
        prompt += turn.join('\n')
        const request = { options: { prompt: 'inner\n'.repeat(70) }, prompt, stop: ['\n'] }
        const result = await restated(JSON.stringify(request))
        expect(await restated(respell(request, random))).toEqual(result)

        const { prompt_passages: passages, ...others } = result
        expect(passages?.length ?? 1).toBe(Math.floor((prompt.split('\n').length - 1) / 64) + 1)
        expect({ prompt: passages?.map((each: any) => each.text).join(''), ...others }).toEqual(request)
      }
    }),
    { ...SEEDED, numRuns: 60 },
  )
})

const answer = json({
  choices: [{ text: 'Go', finish_reason: 'stop' }],
  response: 'Go',
  done: true,
  done_reason: 'stop',
})

test.each(['/openai/v1/completions', '/ollama/api/generate'])(
  'a growing prompt to %s is stored once, and replays elsewhere',
  async (path) => {
    const provider = await startProvider(() => answer)
    const [cache, first, second] = [tempDir(), tempDir(), tempDir({ 'longer/.keep': '' }) + '/longer']
    const callsIn = (dir: string) =>
      Array.from({ length: 30 }, (_, turn) => {
        const history = Array.from(
          { length: 200 * (turn + 1) },
          (_, line) => `${dir}/${line} ${'.'.repeat(60)}`,
        )
        return { path, body: { model: 'm', prompt: history.join('\n') } }
      })
    await runCalls(callsIn(first), { provider, cwd: first, args: ['--cache', cache] })
    const sent = provider.requests.reduce((sum, { bytes }) => sum + bytes.length, 0)
    expect(Object.values(contentsOf(cache)).join('').length).toBeLessThan(sent / 5)

    const calls = callsIn(second)
    const changed = { path, body: { model: 'm', prompt: calls[29]!.body.prompt.replace('/99 ', '/98 ') } }
    const { answers } = await runCalls([...calls, changed], {
      provider,
      cwd: second,
      args: ['--cache', cache, '--mode', 'strict'],
    })
    expect(answers.map(({ outcome }) => outcome)).toEqual([...calls.map(() => 'hit'), 'miss'])
  },
)

test('a long prompt that is not valid JSON is refused', async () => {
  const proxy = await serve({ provider: await startProvider(() => answer) })
  const opening = `{"prompt":"${'line\\n'.repeat(100)}`
  expect((await proxy.send({ path: '/openai/v1/completions', body: `${opening}"}` })).status).toBe(200)
  for (const rest of ['', '"', '\\q"}', '"}}', '","n":}']) {
    const { status, text } = await proxy.send({ path: '/openai/v1/completions', body: opening + rest })
    expect([status, text], rest).toEqual([400, expect.stringContaining('not valid JSON')])
  }
})
