import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import {
  type Call,
  openaiChat,
  reprise,
  runCalls,
  type Script,
  startProvider,
  type Turn,
  tempDir,
} from '../support/index.ts'

export const ask = (text: string, model?: string) => openaiChat.request(text, { model })

/** The call at the end of a conversation in which the user said `texts`. Its earlier turns are shared files. */
export function chat(...texts: string[]) {
  const turns = texts.flatMap((text): Turn[] => [
    { role: 'assistant', text: 'Go on.' },
    { role: 'user', text },
  ])
  return openaiChat.request(turns.slice(1))
}

export function editFile(path: string, edit: (json: any) => unknown) {
  const json = JSON.parse(readFileSync(path, 'utf8'))
  edit(json)
  writeFileSync(path, JSON.stringify(json, null, 4))
}

/** A directory with a provider, a cache and run logs of its own. */
export async function project({ cache = '.reprise', script }: { cache?: string; script?: Script } = {}) {
  const cwd = tempDir()
  const provider = await startProvider(script)
  const env = { REPRISE_CACHE: cache, REPRISE_STATE_DIR: join(cwd, 'state') }
  const options = { cwd, provider, env }
  const cli = (...args: string[]) => reprise(args, options)
  const json = async (...args: string[]) => {
    const { stdout, stderr } = await cli(...args, '--json')
    if (!stdout) throw new Error(stderr)
    return JSON.parse(stdout)
  }
  let reports = 0

  /** Sends the calls in one run. `report` and `id` each name it. */
  async function run(calls: Call[], ...args: string[]) {
    const report = `report-${++reports}.json`
    const result = await runCalls(calls, { ...options, args: ['--report', report, ...args] })
    const { id } = JSON.parse(readFileSync(join(cwd, report), 'utf8')).log.summary
    return { ...result, report, id: id as string, keys: result.answers.map(({ key }) => key!) }
  }

  return {
    ...options,
    options,
    cache: join(cwd, cache),
    cli,
    json,
    run,
    ids: async (...args: string[]): Promise<string[]> =>
      (await json('ls', '--all', ...args)).entries.map(({ id }: { id: string }) => id).sort(),
    pathOf: (id: string, shelf = 'answers') => join(cwd, cache, shelf, id.slice(0, 2), `${id}.json`),
    /** Every call hits, and the cache is whole. */
    async expectToReplay(this: void, calls: Call[], ...args: string[]) {
      const { answers, status } = await run(calls, '--mode', 'strict', ...args)
      expect([status, ...answers.map(({ outcome }) => outcome)]).toEqual([0, ...calls.map(() => 'hit')])
      expect(await json('verify', ...args)).toMatchObject({ ok: true, findings: [] })
      return answers.map(({ text }) => text)
    },
  }
}
