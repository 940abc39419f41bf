import { constants } from 'node:os'
import type { Command } from 'commander'
import { x } from 'tinyexec'
import { mintRunId } from '../engine/run.ts'
import { codeOf, messageOf, UsageError } from '../errors.ts'
import { defaultWorkspace, type Environment } from '../key/values.ts'
import { startProxy } from '../proxy/server.ts'
import { Site } from '../proxy/site.ts'
import { exitStatusOf, renderReport } from '../report/reporter.ts'
import { ChildEnvironment } from '../setup/child-environment.ts'
import { openInstance } from '../setup/instance.ts'
import { parsePort } from '../setup/quantities.ts'
import { addSharedFlags, settingsOf } from './flags.ts'

export function define(command: Command): void {
  command
    .usage('[options] -- <command...>')
    .argument('[command...]')
    .passThroughOptions()
    .option('--port <port>', 'a fixed port, for programs that read their base URL from a file', '0')
  addSharedFlags(command).action(run)
}

async function run([program, ...args]: string[], flags: { port: string }): Promise<void> {
  if (!program) throw new UsageError('Name the command to run, as in: reprise run -- npm test')
  const child = new ChildEnvironment(settingsOf(flags))
  const { values } = child.settings
  const instance = await openInstance(child.settings)
  try {
    const id = mintRunId()
    const workspace = values.workspace ?? defaultWorkspace(process.cwd())
    const attempt = instance.engine.openRun({
      id,
      name: program,
      values: { workspace, runId: values.runId ?? id },
    })
    const port = parsePort(flags.port, '--port')
    const proxy = await startProxy(new Site(instance, attempt), { host: '127.0.0.1', port })
    const status = await execute(program, args, child.variables(proxy.url, attempt)).finally(() =>
      proxy.close(),
    )
    const report = await instance.reporter.finish(attempt)
    process.stderr.write(renderReport(report))
    process.exitCode = status || exitStatusOf(report)
  } finally {
    await instance.close()
  }
}

async function execute(program: string, args: string[], env: Environment): Promise<number> {
  const child = x(program, args, { nodePath: false, nodeOptions: { env, stdio: 'inherit' } })
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal))
  try {
    await child
  } catch (error) {
    const cause = codeOf(error) === 'ENOENT' ? 'the command was not found' : messageOf(error)
    throw new UsageError(`Cannot run ${program}: ${cause}. Check its name and the PATH.`)
  }
  const signal = child.process?.signalCode
  return signal ? 128 + constants.signals[signal] : (child.exitCode ?? 1)
}
