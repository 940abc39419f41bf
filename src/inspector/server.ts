// Serves the built page and its data, on loopback only.
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createRequire } from 'node:module'
import type { AddressInfo } from 'node:net'
import { dirname, join } from 'node:path'
import { getRequestListener } from '@hono/node-server'
import { Hono } from 'hono/tiny'
import { getMimeType } from 'hono/utils/mime'
import { codeOf, messageOf, RepriseError, UsageError } from '../errors.ts'
import type { CacheFiles } from '../recordings/files.ts'
import { loadPrices } from '../report/costs/prices.ts'
import { api } from './api.ts'
import { guard } from './guard.ts'
import { Owner } from './owner.ts'

const HOST = '127.0.0.1'
export const USUAL_PORT = 7412

export interface Inspector {
  url: string
  /** With the token, which lets in whoever has it. */
  link: string
  /** Whether even the owner needs the link. */
  needsLink: boolean
  close(): void
}

/** Without a port it takes the usual one, or a free one if that is in use. */
export async function startInspector(files: CacheFiles, port?: number): Promise<Inspector> {
  const owner = new Owner()
  const server = createServer(
    getRequestListener(appFor(files, owner).fetch, { overrideGlobalObjects: false }),
  )
  const listen = (on: number): Promise<unknown> => once(server.listen(on, HOST), 'listening')
  await listen(port ?? USUAL_PORT).catch((error: unknown) => {
    if (port === undefined) return listen(0)
    const cause = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error)
    throw new UsageError(`Cannot listen on port ${port}: ${cause}. Leave --port out to get a free one.`)
  })

  const url = `http://${HOST}:${(server.address() as AddressInfo).port}`
  return {
    url,
    link: `${url}/#${owner.token}`,
    needsLink: !owner.isRecognised,
    close: () => server.close().closeAllConnections(),
  }
}

function appFor(files: CacheFiles, owner: Owner): Hono {
  const app = new Hono().use(guard(owner)).route('/api', api(files))
  const folder = join(dirname(createRequire(import.meta.url).resolve('llm-reprise/register')), 'inspector')
  for (const name of readdirSync(folder)) {
    const text = readFileSync(join(folder, name), 'utf8')
    const headers = { 'content-type': getMimeType(name) ?? 'text/plain' }
    // Each view has an address, and the page finds the view from it.
    const paths = name === 'index.html' ? ['/', '/runs/*', '/fork/*', '/entries/*'] : [`/${name}`]
    app.on('GET', paths, (c) => {
      // A view of runs needs them, and they can load while the browser is busy with the page.
      if (name === 'index.html' && !c.req.path.startsWith('/entries')) setTimeout(() => void loadPrices())
      return c.body(text, 200, headers)
    })
  }
  app.notFound((c) => c.json({ error: 'The inspector has no such address.' }, 404))
  app.onError((error, c) =>
    c.json({ error: messageOf(error) }, (error instanceof RepriseError ? error.status : 500) as 500),
  )
  return app
}
