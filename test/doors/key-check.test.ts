import { expect, test, vi } from 'vitest'
import { BUILT_IN_UPSTREAMS } from '../../src/upstream/providers.ts'
import { anthropic, cleanUp, openaiChat, startProvider } from '../support/index.ts'
import { initOf, node, openCache } from './support.ts'

/** A library inside a run with `env`. The built-in addresses themselves move to loopback: a stand-in is not checked. */
async function insideRun(env: Record<string, string> = {}) {
  const { stdout } = await node(['-p', 'process.env.REPRISE_OUTER_RUN'], { env, run: [] })
  const provider = await startProvider()
  const real = { ...BUILT_IN_UPSTREAMS }
  for (const name in real) Object.assign(BUILT_IN_UPSTREAMS, { [name]: provider.url })
  vi.stubEnv('REPRISE_OUTER_RUN', stdout).stubEnv('REPRISE_UPSTREAM', '')
  cleanUp(() => {
    Object.assign(BUILT_IN_UPSTREAMS, real)
    vi.unstubAllEnvs()
  })
  const { fetch } = openCache({ repeats: 'share' })
  const send = async (wire: typeof anthropic, headers: Record<string, string>, query = '') => {
    const call = wire.request('Name a river')
    const response = await fetch(JSON.parse(stdout).url + call.path + query, initOf({ ...call, headers }))
    await response.text()
    return response.headers.get('x-reprise-error') ?? response.headers.get('x-reprise')
  }
  return { provider, send }
}

test("a gateway's key does not go to a provider that nobody named", async () => {
  const { provider, send } = await insideRun()
  expect([
    await send(openaiChat, { authorization: 'Bearer sk-or-v1-0123456789abcdef' }),
    await send(openaiChat, { authorization: 'Bearer sk-proj-own', 'helicone-auth': 'Bearer gateway' }),
    await send(openaiChat, {}, '?key=gateway'),
    await send(anthropic, { 'x-api-key': 'sk-1234' }),
  ]).toEqual(Array(4).fill('reprise_foreign_key'))
  expect(provider.requests).toEqual([])

  expect([
    await send(openaiChat, { authorization: 'Bearer sk-proj-own', cookie: 'a=b' }),
    await send(anthropic, { 'x-api-key': 'sk-ant-api03-own' }),
    await send(openaiChat, { authorization: 'Bearer any' }),
  ]).toEqual(['miss', 'miss', 'hit'])
})

test('a key of any form goes to a provider that the user named', async () => {
  const { send } = await insideRun({ OPENAI_BASE_URL: 'https://api.openai.com/v1' })
  expect(await send(openaiChat, { authorization: 'Bearer a-new-form' })).toBe('miss')
})
