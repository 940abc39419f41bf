#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { messageOf, UsageError } from '../errors.ts'
import { printable } from '../report/text/printable.ts'

interface CommandFile {
  define(command: Command): void
}

/** Each is loaded only when it is run or its help is shown. */
const COMMANDS: Record<string, [summary: string, load: () => Promise<CommandFile>]> = {
  run: ['run a command behind a private proxy, then report', () => import('./run.ts')],
  serve: ['start a long-lived proxy', () => import('./serve.ts')],
  why: ['explain each miss of a run against its nearest entry', () => import('./why.ts')],
  diff: ['show the call where two runs part, and how', () => import('./diff.ts')],
  runs: ['list the latest runs, or show the report of one', () => import('./runs.ts')],
  ls: ['list the entries, the newest first', () => import('./ls.ts')],
  show: ['show an entry as a conversation', () => import('./show.ts')],
  stats: ["show a cache's size, and what it cost to record", () => import('./stats.ts')],
  verify: ['check every entry and shared file', () => import('./verify.ts')],
  rm: ['remove entries by key or by run', () => import('./rm.ts')],
  prune: ['remove unused or old entries', () => import('./prune.ts')],
  copy: ['copy entries from one cache to another', () => import('./copy.ts')],
  mode: ['change the mode of a run or a server', () => import('./mode.ts')],
  ui: ['open the inspector, a local page of runs, misses and entries', () => import('./ui.ts')],
  compile: ['print a MAS manifest with its overrides applied', () => import('./compile.ts')],
}

async function main(): Promise<void> {
  const program = new Command('reprise')
    .description(manifest.description)
    .version(manifest.version)
    .enablePositionalOptions()
    .showHelpAfterError('Add --help to see how it is used.')
    .exitOverride()
  const [first, second] = process.argv.slice(2)
  for (const [name, [summary, load]] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary)
    if (name === (first === 'help' ? second : first)) (await load()).define(command)
  }
  // Last, since a command takes on the settings that it finds.
  program.showHelpAfterError('To run a program: reprise run [options] -- COMMAND. Add --help for the rest.')
  await program.parseAsync()
}

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', () => process.exit())
process.stderr.on('error', () => {})

main().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2
    return
  }
  process.stderr.write(`reprise: ${printable(messageOf(error))}\n`)
  process.exitCode = error instanceof UsageError ? 2 : 1
})
