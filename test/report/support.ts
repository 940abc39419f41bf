import { join } from 'node:path'
import type { RunOptions } from '../../src/engine/run.ts'
import { Body } from '../../src/key/body.ts'
import { readRun } from '../../src/report/log/runs.ts'
import { openInstance } from '../../src/setup/instance.ts'
import type { Options } from '../../src/setup/options.ts'
import { resolveSettings } from '../../src/setup/settings.ts'
import { Client, chunksOf } from '../../src/upstream/exchange.ts'
import { type Call, cleanUp, type Script, startProvider, tempDir } from '../support/index.ts'

/** A provider, a cache and a state directory, for engines in this process and for commands alike. */
export async function world(script?: Script) {
  const provider = await startProvider(script)
  const cwd = tempDir()
  const cache = join(cwd, '.reprise')
  const env = { XDG_STATE_HOME: tempDir(), REPRISE_UPSTREAM: `*=${provider.url}` }

  async function open(options: Options = {}, extraEnv = {}, command?: string) {
    const warnings: string[] = []
    const onWarning = (message: string) => warnings.push(message)
    const instance = await openInstance(
      resolveSettings({ cache, onWarning, ...options }, { ...env, ...extraEnv }),
      command,
    )
    cleanUp(() => instance.close())
    const { engine, routes } = instance

    async function send({ path, method = 'POST', headers = {}, body }: Call, run = engine.root) {
      const bytes = Body.from(body === undefined ? '' : JSON.stringify(body))
      const answer = await engine.handle({
        ...routes.resolve(path),
        method,
        headers,
        body: bytes,
        client: new Client(),
        run,
      })
      let text = ''
      for await (const chunk of chunksOf(answer.body)) text += Buffer.from(chunk).toString()
      return { status: answer.status, key: answer.headers['x-reprise-key'] as string, text }
    }
    return { ...instance, warnings, send }
  }

  /** Sends the calls in turn inside one run, and ends its command. */
  async function run(calls: Call[], options: Options = {}, runOptions: RunOptions = {}) {
    const instance = await open(options)
    const attempt = instance.engine.openRun(runOptions)
    const answers = []
    for (const call of calls) answers.push(await instance.send(call, attempt))
    const report = await instance.reporter.finishCommand(0)
    return { report, answers, keys: answers.map(({ key }) => key), log: readRun(report.id, env) }
  }

  return { provider, cwd, cache, env, open, run }
}

export const strict = { mode: 'strict' } as const
