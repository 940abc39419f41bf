import { once } from 'node:events'
import { type Command, Option } from 'commander'
import { startProxy } from '../proxy/server.ts'
import { Site } from '../proxy/site.ts'
import { renderReport } from '../report/reporter.ts'
import { openInstance } from '../setup/instance.ts'
import { parsePort } from '../setup/quantities.ts'
import { addSharedFlags, settingsOf } from './flags.ts'

export function define(command: Command): void {
  command
    .addOption(
      new Option('--host <host>', 'the address to listen on').default('127.0.0.1').env('REPRISE_HOST'),
    )
    .addOption(new Option('--port <port>', '0 picks a free one').default('7411').env('REPRISE_PORT'))
  addSharedFlags(command).action(serve)
}

async function serve(flags: { host: string; port: string }): Promise<void> {
  const port = parsePort(flags.port, '--port')
  const instance = await openInstance(settingsOf(flags))
  const { engine, recordings, reporter } = instance
  const proxy = await startProxy(new Site(instance), { host: flags.host, port })
  const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')])
  process.stderr.write(`reprise: listening on ${proxy.url} (${engine.root.mode}, ${recordings.location})\n`)
  await stopped
  await proxy.close()
  process.stderr.write(renderReport(await reporter.finish(engine.root)))
  await instance.close()
}
