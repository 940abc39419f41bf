import type { Command } from 'commander'
import { isUnreadable } from '../recordings/files.ts'
import { resolveKeys } from '../recordings/ids.ts'
import { type ShownEntry, showEntry } from '../report/entries/conversation.ts'
import { renderEntries } from '../report/entries/conversation-text.ts'
import { printable } from '../report/text/printable.ts'
import { examples, printJson, styleFor } from '../report/text/terminal.ts'
import { addCacheFlags, type CacheFlags, print, withCache, withProgress } from './upkeep.ts'

export function define(command: Command): void {
  command
    .argument('<key>', "a key, the start of one, or an entry's file; KEY-N is one draw")
    .option('--full', 'leave nothing out: long messages, settings and tool definitions')
  addCacheFlags(command)
    .addHelpText(
      'after',
      examples(
        ['reprise show 3f9a', 'the conversation, and each answer that it got'],
        ['reprise show 3f9a-1', 'only the second answer: draws count from 0'],
        ['reprise show 3f9a --json', 'the same as data, with nothing left out'],
      ),
    )
    .action(show)
}

async function show(reference: string, flags: CacheFlags & { full?: boolean }): Promise<void> {
  const draws: ShownEntry[] = []
  await withCache(flags, async (files) => {
    const ids = await withProgress('Listing entries', (update) => resolveKeys(files, [reference], update))
    for (const id of ids.flat()) {
      const entry = await showEntry(files.recordings, id).catch(reportUnreadable)
      if (entry) draws.push(entry)
    }
  })
  if (flags.json) return printJson(draws)
  // Several requests can stand under one MAS key.
  const requests = new Map<string, [ShownEntry, ...ShownEntry[]]>()
  for (const entry of draws) if (!requests.get(entry.key)?.push(entry)) requests.set(entry.key, [entry])
  const options = { style: styleFor(process.stdout), full: flags.full ?? false }
  print([...requests.values()].map((each) => renderEntries(each, options)).join('\n'))
}

/** One bad draw does not hide the others. */
function reportUnreadable(error: unknown): undefined {
  if (!isUnreadable(error)) throw error
  process.stderr.write(`reprise: ${printable(error.message)}\n`)
  process.exitCode = 1
  return undefined
}
