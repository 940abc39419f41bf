// A recorded cache and its run log, and the commands that read them, in this process: a new one for each case is too slow.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Command } from 'commander'
import fc from 'fast-check'
import { vi } from 'vitest'
import { RepriseError } from '../../src/errors.ts'
import { openaiChat, runCalls, startProvider, tempDir } from '../support/index.ts'
import { byteEdits, edited, outcomeOf, valueEdits, withValues } from './support.ts'

const called = { id: 'call_earlier', name: 'read', input: { path: 'a.txt' } }
const tools = [{ type: 'function', function: { name: 'read', description: 'Reads a file. '.repeat(150) } }]

/** Has an earlier turn and a long tool list, which are shared files. */
export const askIn = (workspace: string, last = 'Copy it') =>
  openaiChat.request(
    [
      { role: 'user', text: `Work in ${workspace}` },
      { role: 'assistant', toolCalls: [called] },
      { role: 'tool', call: called, text: last },
    ],
    { stream: true, extra: { tools } },
  )

/** Records one call, then makes a strict run that hits it and misses another. */
export async function recordAndMiss(cache: string) {
  const workspace = '/work/first'
  const provider = await startProvider([
    {
      text: `I will copy it within ${workspace} now`,
      toolCalls: [{ name: 'copy', input: { to: `${workspace}/b` } }],
    },
  ])
  const report = join(tempDir(), 'report.json')
  const args = ['--cache', cache, '--workspace', workspace]
  await runCalls([askIn(workspace)], { provider, args })
  const { answers } = await runCalls([askIn(workspace), askIn(workspace, 'Move it')], {
    provider,
    args: [...args, '--mode', 'strict', '--report', report],
  })
  return { provider, report, key: answers[0]!.key! }
}

/** Gives what the command printed. It may refuse by name; any other error is thrown. */
export async function command(name: string, ...args: string[]) {
  const program = new Command(name).exitOverride()
  ;(await import(`../../src/cli/${name}.ts`)).define(program)
  let printed = ''
  const spies = [process.stdout, process.stderr].map((stream) =>
    vi.spyOn(stream, 'write').mockImplementation((text) => Boolean((printed += text))),
  )
  const { error } = await outcomeOf(() => program.parseAsync(args, { from: 'user' }))
  for (const spy of spies) spy.mockRestore()
  process.exitCode = undefined
  if (error && !(error instanceof RepriseError)) throw new Error(`reprise ${name}: ${error.stack}`)
  if (printed.includes('\u001b[31m\n')) throw new Error(`reprise ${name} printed an escape code from a file`)
  return printed
}

export const damages = fc.oneof(fc.record({ bytes: byteEdits('<<<<<<< HEAD\n', '\n  "protocol": ') }), {
  weight: 3,
  arbitrary: fc.record({ values: valueEdits }),
})

function damaged(path: string, original: Buffer, { bytes, values }) {
  if (bytes) return edited(original, bytes)
  if (!path.endsWith('.jsonl'))
    return JSON.stringify(withValues(JSON.parse(original.toString()), values), null, 2)
  const lines = original.toString().split('\n').filter(Boolean)
  const changed = withValues(
    lines.map((line) => JSON.parse(line)),
    values,
  )
  return changed.map((line) => JSON.stringify(line)).join('\n')
}

export async function whileDamaged(path: string, damage, work: () => Promise<unknown>) {
  const original = readFileSync(path)
  writeFileSync(path, damaged(path, original, damage))
  await work().finally(() => writeFileSync(path, original))
}
