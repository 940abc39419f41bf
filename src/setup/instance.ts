import { resolve } from 'node:path'
import { Engine } from '../engine/engine.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { LoggedCache } from '../report/log/log-files.ts'
import { Reporter } from '../report/reporter.ts'
import { Routes } from '../upstream/routes.ts'
import { buildPipeline } from './pipeline.ts'
import { arranged } from './pipeline-parts.ts'
import { DEFAULT_MAX_BODY, resolveSettings, type Settings } from './settings.ts'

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

/** `command` is the id that this process's runs share with those of other processes. It names their log. */
export async function openInstance(settings: Settings, command?: string): Promise<Instance> {
  const routes = new Routes(settings.upstream ?? {})
  const pipeline = await buildPipeline(settings, routes, command)
  const { steps: own, values, sample, repeats, maxBody = DEFAULT_MAX_BODY } = settings
  const steps = arranged(own, pipeline.steps)
  const { maxCost: limit, env, warn } = settings
  if (limit !== undefined) {
    const { budgetStep } = await import('../report/costs/budget.ts')
    steps.push(budgetStep({ limit, maxBody, log: () => reporter.log, warn }))
  }
  const credentials = [...settings.credentials, ...pipeline.credentials]
  const defaults = { command, mode: pipeline.mode, values, sample, repeats, credentials }
  const engine = new Engine({ steps, defaults, maxBody })
  const reporter: Reporter = new Reporter(engine, {
    caches: pipeline.caches.map((recordings) => ({ recordings, logged: loggedCache(recordings, settings) })),
    notes: pipeline.notes,
    file: reportFile(settings),
    env,
    warn,
  })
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

function loggedCache({ location }: Recordings, { cache, namespace }: Settings): LoggedCache {
  const isServer = typeof cache === 'string' && cache.includes('://')
  return { location, namespace, url: isServer ? location : undefined }
}

/** A process inside a run leaves an inherited REPRISE_REPORT to that run. */
function reportFile({ report, env }: Settings): string | undefined {
  const inherited = env.REPRISE_LOG && resolveSettings({}, { REPRISE_REPORT: env.REPRISE_REPORT }).report
  return report && report !== inherited ? resolve(report) : undefined
}
