// Records fixtures/<version>/ with the built package: node test/compatibility/write-fixtures.mjs
// Run it once for a release. A published release's folder never changes, since its users have such stores.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { homedir, tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { runnerImport } from 'vite'
import { FIXTURES, play } from './play.mjs'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const { sessions } = (await runnerImport(join(ROOT, 'test/compatibility/sessions.ts'))).module
const folder = join(FIXTURES, JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).version)
rmSync(folder, { recursive: true, force: true })
mkdirSync(folder, { recursive: true })

let replies = []
const provider = createServer((request, response) => {
  const { headers, body } = replies.shift()
  const bytes = Buffer.concat([body].flat().map((piece) => Buffer.from(piece)))
  request
    .resume()
    .on('end', () => response.writeHead(200, { 'content-type': 'application/json', ...headers }).end(bytes))
})
await once(provider.listen(0, '127.0.0.1'), 'listening')
const HTTP_PROXY = `http://127.0.0.1:${provider.address().port}`

function asSent(call) {
  if (!call.path) return { ...call, live: undefined }
  const { path, method = 'POST', headers, body } = call
  const content = Buffer.isBuffer(body) ? { base64: body.toString('base64') } : { text: JSON.stringify(body) }
  return { method, path, headers: { 'content-type': 'application/json', ...headers }, ...content }
}

const frozen = []
for (const { name, door, cache = 'cache', env, calls } of sessions) {
  const inWorkspace = (workspace) => ({ door, cache, env: { REPRISE_WORKSPACE: workspace, ...env } })
  const first = calls('/work/first')
  replies = first.flatMap(({ reply }) => reply ?? [])
  const recording = {
    ...inWorkspace('/work/first'),
    calls: first.map((call) => ({ ...asSent(call), live: call.live })),
  }
  const live = await play(recording, folder, { HTTP_PROXY })
  assert.equal(replies.length, 0, name)
  assert.deepEqual(await play(recording, folder, { REPRISE_MODE: 'strict' }), live, name)

  const session = { name, ...inWorkspace('/srv/second'), calls: calls('/srv/second').map(asSent) }
  const answers = await play(session, folder, { REPRISE_MODE: 'strict' })
  assert.doesNotMatch(JSON.stringify(answers), /\/work\/|first|"status":[^2]/, name)
  frozen.push({ ...session, answers })
}
provider.close()
rmSync(join(folder, 'cache/tmp'), { recursive: true })
writeFileSync(join(folder, 'sessions.json'), `${JSON.stringify(frozen, null, 1)}\n`)

for (const file of readdirSync(folder, { recursive: true }).filter((each) => each.endsWith('.json'))) {
  const text = readFileSync(join(folder, file), 'utf8')
  for (const own of [ROOT, `${homedir()}/`, `${tmpdir()}/`, process.execPath, HTTP_PROXY])
    assert.ok(!text.includes(own), `${String(file)} names ${own}`)
}
console.log(`Wrote ${frozen.flatMap(({ answers }) => answers).length} answers to ${folder}`)
