/**
 * Caches this process's calls to providers. Options come from the `REPRISE_*` variables.
 *
 * @example
 * node --import llm-reprise/register agent.js
 */
import { Agent } from 'node:http'
import { getEnvironmentData, isMainThread, setEnvironmentData } from 'node:worker_threads'
import { UsageError } from './errors.ts'
import { capture } from './preload/capture.ts'
import { joinRun } from './preload/join.ts'
import { exitStatusOf, renderReport } from './report/reporter.ts'
import { printable } from './report/text/printable.ts'
import { styleFor } from './report/text/terminal.ts'
import { readDotEnv } from './setup/dot-env.ts'
import type { Instance } from './setup/instance.ts'
import { outerRunOf } from './setup/outer-run.ts'
import { hasAnyKey, placeholders } from './setup/placeholders.ts'
import { resolveSettings } from './setup/settings.ts'

const REGISTERED = Symbol.for('llm-reprise.registered')
const WORKERS_STATUS = 'llm-reprise.status'

function register(): void {
  const dotEnv = readDotEnv(process.env)
  const { library, strict } = capture(resolveSettings({}), dotEnv)
  if (strict) Object.assign(process.env, placeholders(dotEnv, hasAnyKey(dotEnv) ? [] : undefined))
  // A worker thread's exit status is not the process's, so it leaves its own here.
  const shared = (getEnvironmentData(WORKERS_STATUS) ??
    new Uint8Array(new SharedArrayBuffer(1))) as Uint8Array
  setEnvironmentData(WORKERS_STATUS, shared)
  // Each call reports a failure to open.
  library.use(({ instance }) => reportAtExit(instance, shared)).catch(() => {})
}

function reportAtExit({ engine, reporter }: Instance, workersStatus: Uint8Array): void {
  // After each call, since a pool ends its workers without notice.
  if (!isMainThread)
    engine.observe({ call: () => void (workersStatus[0] ||= exitStatusOf(reporter.counts())) })
  process.on('beforeExit', function report() {
    if (reporter.counts().calls === 0) return
    process.off('beforeExit', report)
    void reporter
      .finishCommand(Number(process.exitCode ?? 0))
      .then((whole) => process.stderr.write(renderReport(whole, styleFor(process.stderr))))
  })
  // Also after `process.exit()`, which leaves no time for a report.
  process.on('exit', (status) => {
    process.exitCode = status || exitStatusOf(reporter.counts()) || (isMainThread ? workersStatus[0] : 0)
  })
}

const outer = outerRunOf(process.env)
if (outer) joinRun(outer, Agent.prototype)
else if (!(REGISTERED in globalThis)) {
  Object.defineProperty(globalThis, REGISTERED, { value: true })
  try {
    register()
  } catch (error) {
    if (!(error instanceof UsageError)) throw error
    process.stderr.write(`reprise: ${printable(error.message)}\n`)
    process.exit(2)
  }
}
