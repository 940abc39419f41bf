// The routes under /_reprise/. Loaded on first use.
import type { RequestListener } from 'node:http'
import { win32 } from 'node:path'
import { getRequestListener } from '@hono/node-server'
import { type Context, Hono } from 'hono'
import { parseMode } from '../engine/modes.ts'
import type { Run, RunOptions } from '../engine/run.ts'
import { messageOf, RepriseError, UsageError } from '../errors.ts'
import { commonErrorBody } from '../protocols/protocol.ts'
import { renderReport } from '../report/reporter.ts'
import { wrongValue } from '../setup/quantities.ts'
import { checkRunOptions } from '../setup/runs.ts'
import type { OpenRuns } from './open-runs.ts'

const LARGEST_BODY = 64 * 1024

/** Gives the listener for requests inside a run. */
export function controlListener(
  runs: OpenRuns,
  basePath: string,
  onSwitch: (run: Run) => unknown,
): (run: Run) => RequestListener {
  const app = new Hono<{ Bindings: { run: Run } }>().basePath('/_reprise')
  app.get('/health', (c) => c.json({ status: 'ok' }))
  app.get('/mode', (c) => c.json({ mode: c.env.run.mode }))
  app.put('/mode', async (c) => {
    c.env.run.setMode(parseMode(String((await bodyOf(c)).mode)))
    onSwitch(c.env.run)
    return c.json({ mode: c.env.run.mode })
  })
  app.post('/runs', async (c) => {
    const { id, mode } = runs.open(runOptionsOf(await bodyOf(c)), c.env.run)
    const path = `/_reprise/runs/${id}`
    return c.json({ id, mode, path, url: new URL(basePath + path, c.req.url).href }, 201)
  })
  app.delete('/runs/:id', async (c) => {
    const report = await runs.close(c.req.param('id'))
    return c.json({ ...report, text: renderReport(report) })
  })
  app.notFound(() =>
    failure(new RepriseError('reprise_unknown_route', 'There is no such control route.', 404)),
  )
  app.onError((error) =>
    failure(
      error instanceof RepriseError ? error : new RepriseError('reprise_internal', messageOf(error), 500),
    ),
  )
  return (run) =>
    getRequestListener((request) => app.fetch(request, { run }), { overrideGlobalObjects: false })
}

async function bodyOf({ req }: Context): Promise<Record<string, unknown>> {
  const chunks: Uint8Array[] = []
  let length = 0
  for await (const chunk of (req.raw.body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk)
    if ((length += chunk.length) > LARGEST_BODY)
      throw new RepriseError('reprise_too_large', 'A control request is limited to 64 KiB.', 413)
  }
  const body = length > 0 ? await new Response(Buffer.concat(chunks)).json().catch(() => undefined) : {}
  if (typeof body === 'object' && body && !Array.isArray(body)) return body as Record<string, unknown>
  throw new UsageError('The body must be a JSON object.')
}

function runOptionsOf(body: Record<string, unknown>): RunOptions {
  const { command, ...given } = Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null))
  if (command !== undefined && (typeof command !== 'string' || !/^[\w.-]{1,64}$/.test(command)))
    throw wrongValue('A run\'s "command"', 'up to 64 letters, digits, "-", "_" and "."', command)
  const options = checkRunOptions(given)
  // Our own directory is not the client's.
  for (const [name, value] of Object.entries(options.values ?? {}))
    if (value && name !== 'runId' && !win32.isAbsolute(value))
      throw wrongValue(`A run's "${name}"`, 'an absolute path', value)
  return { ...options, command }
}

function failure(error: RepriseError): Response {
  return new Response(commonErrorBody(error), {
    status: error.status,
    headers: { 'content-type': 'application/json' },
  })
}
