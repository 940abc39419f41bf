// The routes under /_reprise/. Loaded on first use.
import type { RequestListener } from 'node:http'
import { getRequestListener } from '@hono/node-server'
import { Hono } from 'hono'
import { parseMode } from '../engine/modes.ts'
import { messageOf, RepriseError } from '../errors.ts'
import { commonErrorBody } from '../protocols/protocol.ts'
import type { Site } from './site.ts'

export function controlListener(site: Site): RequestListener {
  const { run } = site
  const app = new Hono().basePath('/_reprise')
  app.get('/health', (c) => c.json({ status: 'ok' }))
  app.get('/mode', (c) => c.json({ mode: run.mode }))
  app.put('/mode', async (c) => {
    run.setMode(parseMode(String((await c.req.json<{ mode?: unknown }>()).mode)))
    return c.json({ mode: run.mode })
  })
  app.notFound(() =>
    failure(new RepriseError('reprise_unknown_route', 'There is no such control route.', 404)),
  )
  app.onError((error) =>
    failure(error instanceof RepriseError ? error : new RepriseError('reprise_usage', messageOf(error))),
  )
  return getRequestListener(app.fetch, { overrideGlobalObjects: false })
}

function failure(error: RepriseError): Response {
  return new Response(commonErrorBody(error), {
    status: error.status,
    headers: { 'content-type': 'application/json' },
  })
}
