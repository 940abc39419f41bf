import { type Command, Option } from 'commander'
import type { Step } from '../engine/call.ts'
import { type Proxy, startProxy } from '../proxy/server.ts'
import { Admission } from '../proxy/service/admission.ts'
import type { TokenFlags } from '../proxy/service/grants.ts'
import type { JsonLog } from '../proxy/service/json-log.ts'
import { Service, type Tenants } from '../proxy/service/service.ts'
import { Site } from '../proxy/site.ts'
import { renderReport } from '../report/reporter.ts'
import { styleFor } from '../report/text/terminal.ts'
import { insideOuterRun } from '../setup/addresses.ts'
import { type Instance, openInstance } from '../setup/instance.ts'
import { parseDuration, parsePort, parseSize } from '../setup/quantities.ts'
import { DEFAULT_MAX_BODY, type Settings } from '../setup/settings.ts'
import { addSharedFlags, settingsOf } from './flags.ts'
import { optimiseLater } from './tuning.ts'

type Flags = TokenFlags & Record<'host' | 'port' | 'logFormat' | 'drain' | 'maxInFlight', string>

const LONGEST_TIMER_MS = 2 ** 31 - 1

export function define(command: Command): void {
  const options = [
    new Option('--host <host>', 'the address to listen on').default('127.0.0.1'),
    new Option('--port <port>', '0 picks a free one').default('7411'),
    new Option('--token <token>', 'what clients must present; required off loopback'),
    new Option('--admin-token <token>', 'for metrics and switching the mode'),
    new Option('--tokens <file>', 'a YAML file of tokens, each with its namespace and rights'),
    new Option('--log-format <format>', 'json logs each call to standard output')
      .choices(['text', 'json'])
      .default('text'),
    new Option('--drain <time>', 'how long calls in flight may take after a signal to stop').default('25s'),
    new Option('--max-in-flight <size>', 'the memory for requests in flight').default('512MiB'),
  ]
  for (const option of options)
    command.addOption(option.env(`REPRISE_${option.name().replaceAll('-', '_').toUpperCase()}`))
  addSharedFlags(command).action(serve)
}

async function serve(flags: Flags): Promise<void> {
  const port = parsePort(flags.port, '--port')
  const drainMs = parseDuration(flags.drain, '--drain')
  const maxInFlight = parseSize(flags.maxInFlight, '--max-in-flight')
  const log =
    flags.logFormat === 'json' ? new (await import('../proxy/service/json-log.ts')).JsonLog() : undefined
  const settings = insideOuterRun(
    settingsOf(flags, log && ((message) => log.write('warn', 'warning', { message }))),
  )
  const admission = new Admission(maxInFlight, settings.maxBody ?? DEFAULT_MAX_BODY)
  const tenants = await tenantsFor({ ...settings, steps: [admission.countAnswer] }, flags)
  const instances = tenants.sites.map((site) => site.instance)
  for (const { reporter } of instances) reporter.log.summary.name = 'serve'
  const proxy = await startProxy(new Service(tenants, admission, log), { host: flags.host, port })
  optimiseLater()
  const stopped = nextSignal()
  const caches = [...new Set(instances.map(({ recordings }) => recordings.location))]
  const { mode } = tenants.sites[0].run
  process.stderr.write(`reprise: listening on ${proxy.url} (${mode}, ${caches.join(', ')})\n`)
  log?.write('info', 'listening', { url: proxy.url, mode, caches })

  await stopped
  const { calls } = admission
  if (log) log.write('info', 'draining', { calls })
  else if (calls > 0)
    process.stderr.write(`reprise: waiting for ${calls} in flight. Signal again to cut them off.\n`)
  await drain(proxy, drainMs)
  await Promise.all(instances.map((instance) => finish(instance, instances.length > 1, log)))
}

/** A token that is set but empty is an error, and never an open door. */
async function tenantsFor(settings: Settings & { steps: Step[] }, flags: TokenFlags): Promise<Tenants> {
  if ((flags.token ?? flags.adminToken ?? flags.tokens) === undefined)
    return { sites: [new Site(await openInstance(settings))] }
  return (await import('../proxy/service/tenants.ts')).openTenants(settings, flags)
}

function nextSignal(): Promise<void> {
  return new Promise((resolve) => {
    const heard = (): void => {
      resolve()
      // Left in place until the next listener is, so that no signal meets the default handler.
      setImmediate(() => process.off('SIGINT', heard).off('SIGTERM', heard))
    }
    process.on('SIGINT', heard).on('SIGTERM', heard)
  })
}

async function drain(proxy: Proxy, limitMs: number): Promise<void> {
  const late = new Promise((resolve) => setTimeout(resolve, Math.min(limitMs, LONGEST_TIMER_MS)).unref())
  await Promise.race([proxy.drain(), late, nextSignal()])
  await proxy.close()
}

async function finish(instance: Instance, isOneOfSeveral: boolean, log: JsonLog | undefined): Promise<void> {
  const { reporter, engine, settings, recordings } = instance
  await engine.root.idle()
  if (log) log.write('info', 'stopped', { namespace: settings.namespace, ...reporter.counts() })
  else if (!isOneOfSeveral || reporter.counts().calls > 0) {
    const report = renderReport(await reporter.finishCommand(), styleFor(process.stderr))
    process.stderr.write(isOneOfSeveral ? `reprise: ${recordings.location}\n${report}` : report)
  }
  await instance.close()
}
