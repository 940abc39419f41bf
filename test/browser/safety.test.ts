import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { expect, test } from 'vitest'
import { entryFiles, listen, openaiChat, reprise, send } from '../support/index.ts'
import { expectText, newPage, newProject } from './support.ts'

/** Another site on this machine, which notes what it is asked for. */
async function otherSite() {
  const asked: string[] = []
  const server = createServer((request, response) => {
    asked.push(request.url!)
    response.setHeader('content-type', 'text/html').end('<title>Another site</title>')
  })
  return { ...(await listen(server)), asked }
}

async function oneEntry() {
  const project = await newProject()
  const recorded = await project.run([openaiChat.request('A private prompt')], '--report', 'run.json')
  return { ...project, ...(await project.ui()), entry: `/api/entries/${recorded.answers[0]!.key}`, recorded }
}

test('recorded markup stays text in every view, and no recorded address is loaded', async () => {
  const site = await otherSite()
  const markup = `<img id=recorded src="${site.url}/tag"><script>document.title="ran"</script>`
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" onload="fetch('${site.url}/svg')"><image href="${site.url}/in-svg"/></svg>`
  const addresses = [
    `${site.url}/remote.png`,
    `data:image/svg+xml;base64,${btoa(svg)}`,
    `data:text/html;base64,${btoa(markup)}`,
  ]
  const request = (text: string) => {
    const content = [
      { type: 'text', text },
      ...addresses.map((url) => ({ type: 'image_url', image_url: { url } })),
    ]
    const tools = [{ type: 'function', function: { name: markup } }]
    return openaiChat.request('', { model: markup, extra: { tools, messages: [{ role: 'user', content }] } })
  }
  const project = await newProject(() => ({ text: markup, toolCalls: [{ name: markup, input: { markup } }] }))
  const before = await project.run([request(markup)])
  const after = await project.run([request(`${markup} ${markup}`)])
  const { url } = await project.ui()
  const { page } = await newPage()
  for (const path of [
    after.path,
    `${after.path}/calls/1`,
    `${after.path}/calls/1/why`,
    `/fork/${before.id}/${after.id}`,
    `/entries?text=${encodeURIComponent(markup)}`,
    `/entries/${before.answers[0]!.key}`,
  ]) {
    await page.goto(url + path)
    await expectText(page.locator('tbody, .transcript, .diff')).toContain(markup)
    expect(await page.locator('#recorded, main script').count()).toBe(0)
  }
  await expectText(page.locator('.transcript')).toMatch(
    /not loaded\s+http.*svg\+xml\s+not shown.*html\s+not shown/s,
  )
  expect(site.asked).toEqual([])

  // The policy holds even if the page should ever let markup through.
  await expect(page.evaluate('document.body.innerHTML = "<b>"')).rejects.toThrow('TrustedHTML')
  await expect(page.evaluate((to) => fetch(to, { mode: 'no-cors' }), site.url)).rejects.toThrow(
    'Failed to fetch',
  )
  expect(site.asked).toEqual([])
})

test('another page cannot read, delete or frame, but can link to a view', async () => {
  const { url, entry, cache, recorded } = await oneEntry()
  const { page } = await newPage()
  await page.goto((await otherSite()).url)
  for (const method of ['GET', 'DELETE'])
    await expect(
      page.evaluate(([to, method]) => fetch(to!, { method }), [url + entry, method]),
    ).rejects.toThrow('Failed to fetch')
  expect(entryFiles(cache)).toHaveLength(1)

  const view = `${url}${recorded.path}/calls/1`
  await page.setContent(`<a href="${view}">A link</a><iframe src="${view}"></iframe>`)
  expect(page.frames()[1]!.url()).toMatch(/^chrome-error:/)
  await page.getByText('A link').click()
  await expectText(page.locator('.transcript')).toContain('A private prompt')
})

test('a foreign Host or Origin is refused', async () => {
  const { url, entry, cache } = await oneEntry()
  const { port } = new URL(url)
  const foreign: Record<string, string>[] = [
    { host: `example.test:${port}` },
    { host: `example.test:${port}`, origin: `http://example.test:${port}`, 'sec-fetch-site': 'same-origin' },
    { host: `127.0.0.1.example.test:${port}` },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'same-site' },
    { 'sec-fetch-site': 'cross-site' },
  ]
  for (const headers of foreign)
    for (const [method, path] of [
      ['GET', entry],
      ['DELETE', entry],
      ['GET', entry.replace('api', '%61pi')],
    ] as const)
      expect((await send(url, { method, path, headers })).status, JSON.stringify(headers)).toBe(403)
  expect(entryFiles(cache)).toHaveLength(1)
  const own = await send(url, {
    path: entry,
    headers: { host: `localhost:${port}`, origin: `http://localhost:${port}` },
  })
  expect(own.text).toContain('A private prompt')
})

test.runIf(process.getuid?.() === 0)(
  'another account can neither read nor delete without the token',
  async () => {
    const { url, link, entry, cache } = await oneEntry()
    const script = `
    const [to, method, token] = process.argv.slice(1)
    fetch(to, { method, headers: { authorization: 'Bearer ' + token } }).then(({ status }) => console.log(status))`
    const asNobody = (method: string, token: string) => {
      const options = { uid: 65534, cwd: '/', env: {} }
      return Number(
        spawnSync(process.execPath, ['-e', script, '--', url + entry, method, token], options).stdout,
      )
    }
    for (const method of ['GET', 'DELETE'])
      for (const token of ['', 'x'.repeat(32)]) expect(asNobody(method, token)).toBe(401)
    expect(entryFiles(cache)).toHaveLength(1)
    expect(asNobody('GET', new URL(link).hash.slice(1))).toBe(200)
  },
)

test('a browser whose account is not known gets in by the link, and stays in', async () => {
  const { url, link, recorded } = await oneEntry()
  // A forwarded port, whose connections come from another loopback address.
  const forwarder = await listen(
    createServer()
      .removeAllListeners('connection')
      .on('connection', (client) => {
        const server = connect({
          host: '127.0.0.1',
          port: Number(new URL(url).port),
          localAddress: '127.0.0.2',
        })
        pipeline(client, server, client, () => {})
      }),
  )
  const { page } = await newPage()
  await page.goto(forwarder.url)
  await expectText(page.getByRole('alert')).toContain('Open the whole link')
  await page.goto(link.replace(url, forwarder.url))
  await expectText(page.locator('tbody')).toContain(recorded.id)
  expect(page.url()).not.toContain('#')
  await page.goto(`${forwarder.url}${recorded.path}/calls/1`)
  await expectText(page.locator('.transcript')).toContain('A private prompt')
})

test('an address never names a file, and a wrong one gets a clear error', async () => {
  const { url, cwd, entry } = await oneEntry()
  writeFileSync(join(cwd, 'other.json'), '{}')
  const statusOf = async (path: string, method = 'GET') => (await send(url, { method, path })).status
  expect(await statusOf('/api/runs/run.json')).toBe(400)
  expect(await statusOf(`/api/runs/${encodeURIComponent(join(cwd, 'run.json'))}`)).toBe(400)
  expect(await statusOf('/api/entries/..%2F..%2Fother', 'DELETE')).toBe(404)
  expect(await statusOf(`${entry}-1`, 'DELETE')).toBe(404)
  expect(await statusOf('/..%2Fcli.cjs')).toBe(404)
  expect((await send(url, { path: '/api/entries?offset=-1' })).text).toContain('whole number')
})

test('a port that is in use, or is no port, is wrong usage', async () => {
  const taken = await reprise(['ui', '--port', new URL((await otherSite()).url).port])
  expect(taken).toMatchObject({ status: 2, stderr: expect.stringContaining('it is in use') })
  expect(await reprise(['ui', '--port', 'x'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--port'),
  })
})
