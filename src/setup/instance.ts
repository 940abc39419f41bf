import { Engine } from '../engine/engine.ts'
import type { Recordings } from '../recordings/recordings.ts'
import { Reporter } from '../report/reporter.ts'
import { Routes } from '../upstream/routes.ts'
import { buildPipeline } from './pipeline.ts'
import { DEFAULT_MAX_BODY, type Settings } from './settings.ts'

/** One configured engine, with all that a door needs beside it. */
export interface Instance {
  settings: Settings
  engine: Engine
  routes: Routes
  recordings: Recordings
  reporter: Reporter
  /** Waits for calls in flight. */
  close(): Promise<void>
}

/** `command` is the id that this process's runs share with those of other processes. */
export async function openInstance(settings: Settings, command?: string): Promise<Instance> {
  const routes = new Routes(settings.upstream ?? {})
  const pipeline = await buildPipeline(settings, routes)
  const { steps: own = [], values, sample, repeats, maxBody = DEFAULT_MAX_BODY } = settings
  const steps = typeof own === 'function' ? own(pipeline.steps) : [...pipeline.steps, ...own]
  const credentials = [...settings.credentials, ...pipeline.credentials]
  const defaults = { command, mode: pipeline.mode, values, sample, repeats, credentials }
  const engine = new Engine({ steps, defaults, maxBody })
  const reporter = new Reporter(engine)
  return {
    settings,
    engine,
    routes,
    recordings: pipeline.caches[0],
    reporter,
    async close() {
      await engine.root.idle()
      await reporter.close()
      await Promise.all(pipeline.caches.map((cache) => cache.close()))
    },
  }
}
