import { randomUUID } from 'node:crypto'
import { rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Command, Option } from 'commander'
import { mintRunId } from '../engine/run.ts'
import { UsageError } from '../errors.ts'
import { startProxy } from '../proxy/server.ts'
import { Site } from '../proxy/site.ts'
import { loadPrices } from '../report/costs/prices.ts'
import { exitStatusOf, renderReport } from '../report/reporter.ts'
import { examples, styleFor } from '../report/text/terminal.ts'
import { insideOuterRun } from '../setup/addresses.ts'
import { BaseUrls } from '../setup/base-urls.ts'
import { childEnvironment } from '../setup/child-environment.ts'
import { readDotEnv } from '../setup/dot-env.ts'
import { openInstance } from '../setup/instance.ts'
import { withKeyCheck } from '../setup/key-check.ts'
import { announceMode } from '../setup/mode-switch.ts'
import { outerRunOf } from '../setup/outer-run.ts'
import { parsePort, wrongValue } from '../setup/quantities.ts'
import { workspaceOf } from '../setup/workspace.ts'
import { execute, nameOf } from './child.ts'
import { addSharedFlags, settingsOf } from './flags.ts'
import { mintPrivatePath, servedAt } from './private-path.ts'
import { optimiseLater } from './tuning.ts'

export function define(command: Command): void {
  command
    .usage('[options] -- <command...>')
    .argument('[command...]')
    .passThroughOptions()
    .option('--port <port>', 'a fixed port, for programs that read their base URL from a file', '0')
    .addOption(new Option('--clock <time>', "start Node children's clock at this time").env('REPRISE_CLOCK'))
    .addHelpText(
      'after',
      examples(
        ['reprise run -- npm test', 'replay what is recorded, and record the rest'],
        ['reprise run --mode strict -- pytest', 'replay offline, and fail on a miss'],
        ['reprise run --clock 2027-01-02T09:00Z -- node agent.js', 'keep the date in a prompt the same'],
      ),
    )
  addSharedFlags(command).action(run)
}

async function run(
  [program, ...args]: string[],
  flags: { port: string; clock?: string; mode?: string },
  { options }: Command,
): Promise<void> {
  if (!program) throw new UsageError('Name the command to run, as in: reprise run -- npm test')
  checkFlagOrder(args, options)
  const port = parsePort(flags.port, '--port')
  const outer = outerRunOf(process.env)
  const clockOffsetMs = flags.clock ? parseClock(flags.clock) - Date.now() : outer?.clockOffsetMs
  const dotEnv = readDotEnv(process.env, args)
  const baseUrls = new BaseUrls(insideOuterRun(settingsOf(flags)), dotEnv)
  const settings = withKeyCheck(baseUrls.settings, baseUrls.guesses)
  for (const doubt of baseUrls.doubts) settings.warn(doubt)

  const id = mintRunId()
  const name = nameOf(program, args)
  const instance = await openInstance(settings, outer?.command ?? id)
  const modeFile = join(tmpdir(), `reprise-mode-${randomUUID()}`)
  try {
    const values = { workspace: workspaceOf(settings), runId: settings.values.runId ?? id }
    const attempt = instance.engine.openRun({ id, name, values })
    // A fixed port is for a base URL that stands in a file.
    const basePath = port === 0 ? mintPrivatePath() : ''
    const onSwitch = (): void => announceMode(modeFile, attempt.mode)
    const site = new Site(instance, attempt, { basePath, onSwitch })
    // Otherwise the doors inside would take an earlier switch of the outer run over this flag.
    if (outer && flags.mode) onSwitch()
    const proxy = await startProxy(servedAt(basePath, site), { host: '127.0.0.1', port })
    optimiseLater()
    let status: number
    try {
      const setting = {
        instance,
        run: attempt,
        proxyUrl: proxy.url + basePath,
        baseUrls,
        dotEnv,
        flags,
        clockOffsetMs,
        modeFile,
      }
      const env = { ...(await childEnvironment(setting)), ...instance.reporter.begin(name) }
      const ended = execute(program, args, env)
      // The report will need them, and we are idle while the program starts.
      loadPrices().catch(() => {})
      status = await ended
    } finally {
      await proxy.close()
    }
    const report = await instance.reporter.finishCommand(status)
    process.stderr.write(renderReport(report, styleFor(process.stderr)))
    process.exitCode = status || exitStatusOf(report)
  } finally {
    rmSync(modeFile, { force: true })
    await instance.close()
  }
}

/** `reprise run npm test --mode strict` would give the flag to npm, and go live. */
function checkFlagOrder(args: string[], ours: readonly Option[]): void {
  if (process.argv.at(-args.length - 2) === '--') return
  const late = ours.find(({ long }) => args.some((word) => word.split('=')[0] === long))
  if (late) {
    const remedy = "Put reprise's options first, then --, then the command with its own."
    throw new UsageError(`${late.long} stands after the command. ${remedy}`)
  }
}

/** With no zone it is local time. A bare day is its noon, so that a long run stays within that day. */
function parseClock(given: string): number {
  const [, day, time = '12:00'] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d\S*))?$/i.exec(given.trim()) ?? []
  const start = Date.parse(`${day}T${time.toUpperCase()}`)
  // Date.parse rolls 30 February over into March.
  if (day && !Number.isNaN(start) && new Date(day).toISOString().startsWith(day)) return start
  throw wrongValue('--clock', 'a time such as 2027-01-02T09:00Z', given)
}
