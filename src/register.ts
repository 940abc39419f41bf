/**
 * Caches this process's calls to providers. Options come from the `REPRISE_*` variables.
 *
 * @example
 * node --import llm-reprise/register agent.js
 */
import { Agent } from 'node:http'
import { capture } from './preload/capture.ts'
import { joinRun } from './preload/join.ts'
import { exitStatusOf, renderReport } from './report/reporter.ts'
import { styleFor } from './report/terminal.ts'
import { readDotEnv } from './setup/dot-env.ts'
import type { Instance } from './setup/instance.ts'
import { outerRunOf } from './setup/outer-run.ts'
import { hasAnyKey, placeholders } from './setup/placeholders.ts'
import { resolveSettings } from './setup/settings.ts'

const REGISTERED = Symbol.for('llm-reprise.registered')

function register(): void {
  const dotEnv = readDotEnv(process.env)
  const { library, strict } = capture(resolveSettings({}), dotEnv)
  if (strict) Object.assign(process.env, placeholders(dotEnv, hasAnyKey(dotEnv) ? [] : undefined))
  // Each call reports a failure to open.
  library.use(({ instance }) => reportAtExit(instance)).catch(() => {})
}

function reportAtExit({ reporter }: Instance): void {
  process.on('beforeExit', function report() {
    if (reporter.counts().calls === 0) return
    process.off('beforeExit', report)
    void reporter
      .finishCommand(Number(process.exitCode ?? 0))
      .then((whole) => process.stderr.write(renderReport(whole, styleFor(process.stderr))))
  })
  // Also after `process.exit()`, which leaves no time for a report.
  process.on('exit', (status) => {
    process.exitCode = status || exitStatusOf(reporter.counts())
  })
}

const outer = outerRunOf(process.env)
if (outer) joinRun(outer, Agent.prototype)
else if (!(REGISTERED in globalThis)) {
  Object.defineProperty(globalThis, REGISTERED, { value: true })
  register()
}
