import { readFileSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { initOf, OPENAI_CHAT, openCache } from '../doors/support.ts'
import {
  cleanUp,
  entryFiles,
  gate,
  openaiChat,
  openaiResponses,
  runCalls,
  serve,
  startProvider,
  tempDir,
} from '../support/index.ts'
import { program } from './support.ts'

test.each([16, 40])('%i tools are recorded at once while a test has faked the timers', async (count) => {
  const { stdout } = await program(
    `const cache = createReprise()
     const double = cache.tool('double', (n) => n * 2)
     await double(-1)
     globalThis.setImmediate = () => {}
     console.log((await Promise.all(Array.from({ length: ${count} }, (_, n) => double(n)))).length)`,
    await startProvider(),
  )
  expect(stdout).toBe(`${count}\n`)
})

test("an MCP server's ordinary header is not taken for a credential in the answer", async () => {
  const proxy = await serve({ provider: await startProvider([{ text: 'Send it as application/json.' }]) })
  const headers = { 'Content-Type': 'application/json' }
  const tools = [{ type: 'mcp', server_label: 'docs', server_url: 'https://mcp.example/', headers }]
  await proxy.send(openaiResponses.request('How do I call it?', { extra: { tools } }))
  expect(entryFiles(proxy.cache)).toHaveLength(1)
})

test('a place that names no attempt value never leaves the old workspace in a hit', async () => {
  const [first, second, cache] = [tempDir(), tempDir(), tempDir()]
  const provider = await startProvider([{ text: `Write ${first}/a` }])
  const attempt = (cwd: string) =>
    runCalls([openaiChat.request(`You are in ${cwd}`)], { provider, cwd, args: ['--cache', cache] })
  await attempt(first)
  const [file] = entryFiles(cache) as [string]
  writeFileSync(file, readFileSync(file, 'utf8').replace('"name":"workspace"', '"name":"workspce"'))
  expect((await attempt(second)).answers[0]!.text).not.toContain(first)
})

test('a run ends when its waiting request hangs up, however long the call ahead takes', {
  timeout: 5000,
}, async () => {
  const held = gate()
  const provider = await startProvider(() => held.passed.then(() => ({})))
  const cache = openCache({ provider })
  cleanUp(held.release)
  const river = openaiChat.request('Name a river')
  const holder = cache.fetch(OPENAI_CHAT, initOf(river))
  await provider.received(1)
  const impatient = () => cache.fetch(OPENAI_CHAT, initOf(river, { signal: AbortSignal.timeout(100) }))
  await expect(cache.run(impatient)).rejects.toMatchObject({ name: 'TimeoutError' })
  held.release()
  await (await holder).text()
})
