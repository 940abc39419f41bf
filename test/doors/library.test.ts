import { getEventListeners } from 'node:events'
import { join } from 'node:path'
import Anthropic from '@anthropic-ai/sdk'
import fc from 'fast-check'
import OpenAI from 'openai'
import { describe, expect, test, vi } from 'vitest'
import { readRequest } from '../../src/fetch/request.ts'
import { Body, createReprise, type Step, type Store, StrictMissError } from '../../src/index.ts'
import { entryFiles, gate, openaiChat, serve, startProvider, streamReply, tempDir } from '../support/index.ts'
import { initOf, OPENAI_CHAT, openCache } from './support.ts'

const river = openaiChat.request('Name a river')

async function ask(cache: { fetch: typeof fetch }, text = 'Name a river') {
  const response = await cache.fetch(OPENAI_CHAT, initOf(openaiChat.request(text)))
  return response.ok ? openaiChat.textOf(await response.text()) : response.status
}

describe('cache.fetch', () => {
  test('gives both official SDKs the same streamed message from a miss and a hit', async () => {
    const provider = await startProvider(() => ({ toolCalls: [{ name: 'read', input: { path: 'é.txt' } }] }))
    const messages = [{ role: 'user' as const, content: 'Read it' }]
    const both = async ({ fetch }: ReturnType<typeof openCache>) => [
      await new OpenAI({ fetch, apiKey: 'k' }).chat.completions
        .stream({ model: 'm', messages })
        .finalMessage(),
      await new Anthropic({ fetch, apiKey: 'k' }).messages
        .stream({ model: 'm', max_tokens: 9, messages })
        .finalMessage(),
    ]
    const recorder = openCache({ provider })
    const recorded = await both(recorder)
    expect(JSON.stringify(recorded)).toContain('é.txt')
    expect(await both(openCache({ cache: recorder.place, mode: 'strict', provider }))).toEqual(recorded)
    expect(provider.requests.map(({ path }) => path)).toEqual(['/v1/chat/completions', '/v1/messages'])
  })

  test("gives the caller's dispatcher one Content-Length, as undici's own demand", async () => {
    const provider = await startProvider()
    await fetch('data:,')
    const agent = globalThis[Symbol.for('undici.globalDispatcher.1')]
    const dispatch = vi.fn((options, handler) => agent.dispatch(options, handler))
    const init = { ...initOf(river), dispatcher: { dispatch } as never }
    await (await openCache({ provider }).fetch(OPENAI_CHAT, init)).text()
    expect(dispatch.mock.calls[0]?.[0].headers['content-length']).toBe(
      `${provider.requests[0]?.bytes.length}`,
    )
  })

  test("has the proxy's key for the built-in address, the upstream's own, and every kind of body", async () => {
    const provider = await startProvider()
    const proxy = await serve({ provider })
    const { key, text } = await proxy.send(river)
    const cache = openCache({ cache: proxy.cache, provider, mode: 'strict' })
    const json = JSON.stringify(river.body)
    const responses = await Promise.all([
      cache.fetch(OPENAI_CHAT, initOf(river)),
      cache.fetch(
        new URL('HTTPS://API.openai.com:443/v1/chat/completions#x'),
        initOf(river, { method: 'post' }),
      ),
      cache.fetch(`${provider.url}/v1/chat/completions`, initOf(river)),
      cache.fetch(new Request(OPENAI_CHAT, initOf(river))),
      cache.fetch(OPENAI_CHAT, initOf(river, { body: Buffer.from(json) })),
      cache.fetch(OPENAI_CHAT, initOf(river, { body: new Blob([json]).stream(), duplex: 'half' })),
    ])
    for (const response of responses)
      expect([response.headers.get('x-reprise-key'), await response.text()]).toEqual([key, text])
  })

  test('gives a hit as a Response that reads once, in any way', async () => {
    const cache = openCache({ provider: await startProvider() })
    const call = () => cache.fetch(OPENAI_CHAT, initOf(river))
    const text = await (await call()).text()

    const hit = await call()
    expect(hit).toBeInstanceOf(Response)
    expect([hit.ok, hit.url, hit.bodyUsed]).toEqual([true, OPENAI_CHAT, false])
    expect(await hit.clone().json()).toEqual(JSON.parse(text))
    expect(Buffer.from(await hit.clone().arrayBuffer()).toString()).toBe(text)
    expect((await hit.clone().blob()).type).toBe('application/json')
    expect(await new Response(hit.clone().body, hit).text()).toBe(text)
    expect(await hit.text()).toBe(text)
    expect(hit.bodyUsed).toBe(true)
    await expect(hit.text()).rejects.toThrow(TypeError)
    await expect(hit.arrayBuffer()).rejects.toThrow(TypeError)
    expect(() => hit.clone()).toThrow(TypeError)
  })

  test('encodes a long body to the same bytes whatever came before it', () => {
    const piece = fc.constantFrom('a'.repeat(16_383), 'b'.repeat(16_384), '🙂', '\ud83d', '\ude42', 'é')
    const bodies = fc.array(fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join('')))
    const property = fc.property(bodies, (texts) =>
      texts.every((body) => {
        const sent = readRequest(OPENAI_CHAT, { method: 'POST', body }, Infinity) as { body: Body }
        return sent.body.bytes().equals(Buffer.from(body))
      }),
    )
    expect(fc.check(property, { seed: 1 }).failed).toBe(false)
  })

  test('passes on what is not cached, and a cut as a cut', async () => {
    const whole = streamReply(openaiChat)
    const provider = await startProvider([
      { status: 204, body: '' },
      { ...whole, body: whole.body.slice(0, 2), cut: true },
    ])
    const cache = openCache({ provider })
    expect((await cache.fetch('https://api.openai.com/v1/files/f', { method: 'DELETE' })).status).toBe(204)
    await expect((await cache.fetch(OPENAI_CHAT, initOf(river))).text()).rejects.toThrow('terminated')
    expect(await (await cache.fetch('data:,plain')).text()).toBe('plain')
    expect(entryFiles(cache.place)).toEqual([])
  })

  test('refuses an endless body at the limit', async () => {
    const body = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1024)) })
    const response = await openCache({ maxBody: 4096 }).fetch(
      OPENAI_CHAT,
      initOf(river, { body, duplex: 'half' }),
    )
    expect(response.status).toBe(413)
  })
})

describe('an abort signal', () => {
  const reason = new Error('enough')

  test('that has fired sends nothing', async () => {
    const provider = await startProvider()
    const init = initOf(river, { signal: AbortSignal.abort(reason) })
    await expect(openCache({ provider }).fetch(OPENAI_CHAT, init)).rejects.toBe(reason)
    expect(provider.requests).toEqual([])
  })

  test('ends the wait for an answer, and the call to the provider', async () => {
    const provider = await startProvider(() => new Promise(() => {}))
    const stop = new AbortController()
    const pending = openCache({ provider }).fetch(OPENAI_CHAT, initOf(river, { signal: stop.signal }))
    await provider.received(1)
    stop.abort(reason)
    await expect(pending).rejects.toBe(reason)
    await provider.requests[0]!.closed
  })

  test.each(['abort', 'cancel'])('%s ends a stream, and nothing is stored', async (how) => {
    const whole = streamReply(openaiChat)
    const provider = await startProvider([{ ...whole, body: [whole.body[0]!, gate().passed] }])
    const cache = openCache({ provider })
    const stop = new AbortController()
    const reader = (await cache.fetch(OPENAI_CHAT, initOf(river, { signal: stop.signal }))).body!.getReader()
    expect(Buffer.from((await reader.read()).value).toString()).toBe(whole.body[0])
    if (how === 'cancel') await reader.cancel()
    else {
      stop.abort(reason)
      await expect(reader.read()).rejects.toBe(reason)
    }
    await provider.requests[0]!.closed
    await cache.close()
    expect(entryFiles(cache.place)).toEqual([])
  })

  test('that outlives its calls keeps no listener', async () => {
    const cache = openCache({ provider: await startProvider() })
    const { signal } = new AbortController()
    for (let i = 0; i < 2; i++) await (await cache.fetch(OPENAI_CHAT, initOf(river, { signal }))).text()
    expect(getEventListeners(signal, 'abort')).toEqual([])
  })
})

describe('cache.run', () => {
  test('keeps the draws, workspaces, modes and reports of concurrent runs apart', async () => {
    const provider = await startProvider(({ json }, index) => ({
      text: `${index} ${json.messages[0].content}`,
    }))
    const cache = openCache({ provider })
    const attempt = (workspace: string, mode?: 'off') =>
      cache.run({ workspace }, async () => {
        if (mode) cache.setMode(mode)
        return [await ask(cache, workspace), await ask(cache, workspace)]
      })
    const [a, b, c, d] = [tempDir(), tempDir(), tempDir(), tempDir()]
    expect((await attempt(a)).value).toEqual([`0 ${a}`, `1 ${a}`])

    expect(await Promise.all([attempt(b), attempt(d, 'off'), attempt(c)])).toMatchObject([
      { value: [`0 ${b}`, `1 ${b}`], report: { calls: 2, hits: 2 } },
      { value: [`2 ${d}`, `3 ${d}`], report: { calls: 2, hits: 0 } },
      { value: [`0 ${c}`, `1 ${c}`], report: { calls: 2, hits: 2 } },
    ])
  })

  test('fails on a strict miss that the program swallowed, and says what differed', async () => {
    const cache = openCache({ provider: await startProvider() })
    await ask(cache, 'Today is 3 May')
    const error = await cache
      .run({ mode: 'strict' }, () => ask(cache, 'Today is 4 May'))
      .catch((thrown) => thrown)
    expect(error).toBeInstanceOf(StrictMissError)
    expect(error.report.refused).toBe(1)
    expect(error.message).toMatch(/3 May[^]*4 May/)
  })

  test('explains a strict miss that made the program throw, and keeps that error as the cause', async () => {
    const cache = openCache({ mode: 'strict' })
    const cause = new Error('mine')
    await expect(cache.run(() => ask(cache).then(() => Promise.reject(cause)))).rejects.toMatchObject({
      name: 'StrictMissError',
      message: expect.stringContaining('Name a river'),
      cause,
    })
  })

  test("passes on the program's own error, and names a wrong option", async () => {
    const cache = openCache()
    await expect(cache.run(() => Promise.reject(new Error('mine')))).rejects.toThrow('mine')
    await expect(cache.run({ workSpace: '/a/b' } as never, () => 1)).rejects.toThrow(/no option "workSpace"/)
  })
})

describe('the cache', () => {
  test('changes its mode in order with the calls, but never loosens strict', async () => {
    const cache = openCache({ provider: await startProvider() })
    const first = ask(cache)
    cache.setMode('off')
    expect(await ask(cache)).not.toBe(await first)
    cache.setMode('read')
    expect(await ask(cache)).toBe(await first)

    const strict = openCache({ mode: 'strict' })
    expect(() => strict.setMode('record')).toThrow(/started strict/)
    await expect(strict.run({ mode: 'record' }, () => ask(strict))).rejects.toThrow(StrictMissError)
  })

  test('waits for a call in flight when it closes, and takes no more', async () => {
    const held = gate()
    const provider = await startProvider(() => held.passed.then(() => ({})))
    const cache = openCache({ provider })
    const pending = ask(cache)
    await provider.received(1)
    const closed = cache.close()
    held.release()
    await closed
    expect(entryFiles(cache.place)).toHaveLength(1)
    await pending
    await expect(ask(cache)).rejects.toThrow(/closed/)
  })

  test('names a wrong option at once, and a wrong store on use', async () => {
    expect(() => createReprise({ mode: 'replay' as never })).toThrow(/must be one of/)
    await expect(ask(createReprise({ cache: 'ftp://store' }))).rejects.toThrow(/ftp/)
  })

  test("takes the user's own step and store", async () => {
    const items = new Map<string, Uint8Array>()
    const store: Store = {
      location: 'memory',
      get: async (name) => items.get(name),
      has: async (name) => items.has(name),
      add: async (name, bytes) => !items.has(name) && Boolean(items.set(name, bytes)),
      put: async (name, bytes) => void items.set(name, bytes),
      claim: async () => ({ held: async () => true, release: async () => {} }),
      async *list(shelf) {
        for (const [name, bytes] of items) if (name.startsWith(shelf)) yield { name, size: bytes.length }
      },
      delete: async (name) => void items.delete(name),
      close: async () => {},
    }
    const rename: Step = (call, next) =>
      next({ ...call, body: Body.from(call.body.text().replace('river', 'lake')) })
    const provider = await startProvider()
    const cache = openCache({ provider, cache: store, steps: (configured) => [rename, ...configured] })
    expect(await ask(cache, 'Name a river')).toBe(await ask(cache, 'Name a lake'))
    expect(provider.requests.map(({ json }) => json.messages[0].content)).toEqual(['Name a lake'])
    expect(items.size).toBeGreaterThan(0)
  })
})

describe('cache.tool', () => {
  test('records by name, arguments and draw', async () => {
    let serial = 0
    const attempt = async (cache: ReturnType<typeof openCache>) => {
      const [roll, other] = ['roll', 'other'].map((name) =>
        cache.tool(name, (..._args: unknown[]) => ++serial),
      )
      const all = async () => [
        await roll!(6),
        await roll!(6, undefined),
        await roll!('6'),
        await roll!(null, 6),
        await roll!(undefined, 6),
        await other!(6),
      ]
      return (await cache.run(all)).value
    }
    const recorder = openCache()
    expect(await attempt(recorder)).toEqual([1, 2, 3, 4, 5, 6])
    const strict = openCache({ cache: recorder.place, mode: 'strict' })
    expect(await attempt(strict)).toEqual([1, 2, 3, 4, 5, 6])
    await expect(strict.tool('roll', (_sides: number) => ++serial)(7)).rejects.toMatchObject({
      code: 'reprise_miss',
    })
    expect(serial).toBe(6)
  })

  test("gives this attempt's paths", async () => {
    const cache = openCache()
    const live = vi.fn((directory: string) => ({ files: [join(directory, 'a.txt')] }))
    for (const workspace of [tempDir(), tempDir()]) {
      const { value } = await cache.run({ workspace }, () => cache.tool('list', live)(workspace))
      expect(value).toEqual({ files: [join(workspace, 'a.txt')] })
    }
    expect(live).toHaveBeenCalledOnce()
  })

  test("throws the tool's own error and stores nothing", async () => {
    const cache = openCache()
    const failure = new RangeError('down')
    await expect(cache.tool('search', () => Promise.reject(failure))()).rejects.toBe(failure)
    expect(await cache.tool('search', () => 'up')()).toBe('up')
  })

  test.for([new Map([[1, 2]]), new Date(0), Number.NaN, [undefined], () => 1, 1n])(
    'refuses what JSON would lose (%#)',
    async (value) => {
      const cache = openCache()
      await expect(cache.tool('take', (_input: unknown) => 1)({ value })).rejects.toThrow(
        /An argument .* "take" holds/,
      )
      await expect(cache.tool('give', () => value)()).rejects.toThrow(/The result .* "give" holds/)
      expect(entryFiles(cache.place)).toEqual([])
    },
  )
})

test('a tool gets its arguments as they were at the call, and one with toJSON is refused', async () => {
  const search = openCache().tool('search', (input: { words: string[] }) => input.words.join())
  const input = { words: ['river'] }
  const first = search(input)
  input.words[0] = 'lake'
  expect([await first, await search(input), await search({ words: ['river'] })]).toEqual([
    'river',
    'lake',
    'river',
  ])
  await expect(search({ words: [], toJSON: () => 1 } as never)).rejects.toThrow('a toJSON method')
})

test("cache.fetch leaves a redirect to a caller that asks for it, and follows none for 'error'", async () => {
  const elsewhere = await startProvider()
  const { url } = await startProvider(() => ({ status: 302, headers: { location: elsewhere.url }, body: [] }))
  const { fetch } = openCache()
  const manual = await fetch(`${url}/file`, { redirect: 'manual' })
  expect([manual.status, manual.headers.get('location')]).toEqual([302, elsewhere.url])
  const refused = await fetch(new Request(`${url}/file`, { redirect: 'error' }))
  expect([refused.headers.get('x-reprise-error'), elsewhere.requests]).toEqual(['reprise_redirect', []])
})
