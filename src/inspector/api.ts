// The page's data. Each route hands on what the reading commands use, and loads that only when asked.
import type { Context } from 'hono'
import { Hono } from 'hono/tiny'
import { messageOf, RepriseError, UsageError } from '../errors.ts'
import { type CacheFiles, isUnreadable } from '../recordings/files.ts'
import type { Recordings } from '../recordings/recordings.ts'
import { removeEntries } from '../recordings/remove.ts'
import { type LoggedCall, wasStored } from '../report/log/calls.ts'
import { RunCaches } from '../report/log/run-caches.ts'
import { entryIdOf, type RunLog } from '../report/log/runs.ts'
import { needsExplaining } from '../report/misses/follow-on.ts'
import { RunReader } from './run-reader.ts'
import { timelineOf } from './timeline.ts'
import {
  type CallData,
  type CallsData,
  type EntriesData,
  type EntryData,
  type ForkData,
  type MissData,
  type MissesData,
  PAGE_SIZE,
  type RunData,
  type RunsData,
} from './views.ts'

const ENTRY = '/entries/:id{[0-9a-f]{64}(?:-[1-9][0-9]{0,8})?}'
const CALL = '/runs/:run/calls/:number{[0-9]+}'
/** A screenful. Pricing every logged run can take a second, so the page asks for these first. */
const FIRST_RUNS = 20
const RUN_CELLS = 160
const FORK_CELLS = 80

export function api(files: CacheFiles): Hono {
  const { recordings } = files
  const choice = { open: [recordings] }
  const cache = recordings.location
  const reader = new RunReader(choice)
  const runOf = (c: Context, name = 'run'): RunLog => reader.log(c.req.param(name) ?? '')
  const app = new Hono()
  const get = <Data extends object>(path: string, read: (c: Context) => Promise<Data>): void =>
    void app.get(path, async (c) => c.json((await read(c)) as object))

  get<RunsData>('/runs', async (c) => ({
    runs: await reader.latest(c.req.query('only') === 'first' ? FIRST_RUNS : undefined),
  }))

  get<RunData>('/runs/:run', async (c) => {
    const run = runOf(c)
    const timeline = timelineOf(run.calls(), Math.ceil(run.calls().length / RUN_CELLS))
    return { run: await reader.row(run), timeline }
  })

  get<CallsData>('/runs/:run/calls', async (c) => {
    const run = runOf(c)
    const all = c.req.query('only') === 'misses' ? run.calls().filter(needsExplaining) : run.calls()
    const offset = c.req.query('offset') === 'end' ? Math.max(0, all.length - PAGE_SIZE) : offsetOf(c)
    const calls = await reader.withPrompts(run, all.slice(offset, offset + PAGE_SIZE))
    return { offset, matching: all.length, calls }
  })

  get<MissesData>('/runs/:run/misses', async (c) => {
    const { explainRun } = await import('../report/misses/explain.ts')
    const run = runOf(c)
    return { misses: run.calls().filter(needsExplaining).length, explanations: await explainRun(run, choice) }
  })

  get<CallData>(CALL, async (c) => {
    const { conversationOf } = await import('../report/entries/conversation.ts')
    const run = runOf(c)
    const calls = run.calls()
    const at = calls.findIndex(({ number }) => number === Number(c.req.param('number')))
    const call = calls[at]
    if (!call) throw notFound(`The log of run ${run.id} has no call ${c.req.param('number')}.`)
    const caches = new RunCaches(run, choice)
    const stored = await storedFor(call, caches).finally(() => caches.close())
    const logged = !stored.entry?.request && call.key ? run.request(call.key) : undefined
    return {
      run: { id: run.id, name: run.name },
      call,
      previous: calls[at - 1],
      next: calls[at + 1],
      cache,
      ...stored,
      request: logged && conversationOf(logged),
    }
  })

  get<MissData>(`${CALL}/why`, async (c) => {
    const { explainCall } = await import('../report/misses/explain.ts')
    return explainCall(runOf(c), Number(c.req.param('number')), choice)
  })

  get<ForkData>('/fork/:a/:b', async (c) => {
    const { forkOf } = await import('../report/misses/fork.ts')
    const runs = [runOf(c, 'a'), runOf(c, 'b')] as const
    const fork = await forkOf(...runs, { ...choice, uncut: true })
    const width = Math.ceil(Math.max(...runs.map((run) => run.calls().length)) / FORK_CELLS)
    const sides = fork.sides.map((side, i) => {
      const calls = runs[i]?.calls() ?? []
      const after = side.call ? calls.slice(calls.indexOf(side.call)) : []
      return { ...side, timeline: timelineOf(after, width) }
    })
    return { ...fork, sides, trunk: timelineOf(runs[1].calls().slice(0, fork.shared), width) }
  })

  get<EntriesData>('/entries', async (c) => {
    const { listEntries } = await import('../report/entries/listing.ts')
    const { text, model } = c.req.query()
    const offset = offsetOf(c)
    return { cache, offset, ...(await listEntries(recordings, { text, model, offset, limit: PAGE_SIZE })) }
  })

  const existing = async (id = ''): Promise<EntryData> => {
    const found = await entryIn(recordings, id)
    if (found.entry ?? found.problem) return { id, cache, ...found }
    throw notFound(`There is no such entry in ${cache}. It may have been deleted.`)
  }
  get<EntryData>(ENTRY, (c) => existing(c.req.param('id')))

  app.delete(ENTRY, async (c) => {
    const { id } = await existing(c.req.param('id'))
    return c.json(await removeEntries(files, [id]))
  })
  return app
}

function offsetOf(c: Context): number {
  const offset = c.req.query('offset') ?? '0'
  if (!/^\d{1,15}$/.test(offset)) throw new UsageError('The offset in the address must be a whole number.')
  return Number(offset)
}

function notFound(message: string): RepriseError {
  return new RepriseError('reprise_not_found', message, 404)
}

type Found = Pick<EntryData, 'entry' | 'problem'>

async function entryIn(recordings: Recordings, id: string): Promise<Found> {
  const { showEntry } = await import('../report/entries/conversation.ts')
  try {
    return { entry: await showEntry(recordings, id) }
  } catch (error) {
    if (isUnreadable(error)) return { problem: error.message }
    throw error
  }
}

/** The entry that a call was served or wrote. A call is worth showing even when its cache is out of reach. */
async function storedFor(call: LoggedCall, caches: RunCaches): Promise<Found> {
  const id = entryIdOf(call)
  if (!id || (call.kind !== 'hit' && !wasStored(call))) return {}
  try {
    const recordings = await caches.of(call)
    return recordings
      ? await entryIn(recordings, id)
      : { problem: `${call.cache} cannot be opened from here.` }
  } catch (error) {
    return { problem: messageOf(error) }
  }
}
