import type { Command } from 'commander'
import { UsageError } from '../errors.ts'
import { resolveKeys, shortId } from '../recordings/ids.ts'
import { removeEntries } from '../recordings/remove.ts'
import { recordedBy } from '../report/log/run-entries.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson } from '../report/text/terminal.ts'
import {
  addCacheFlags,
  type CacheFlags,
  collect,
  confirm,
  entries,
  namedRun,
  preview,
  print,
  withCache,
  withProgress,
} from './upkeep.ts'

const MOST_NAMED = 10

export function define(command: Command): void {
  command
    .argument('[key...]', "a key, the start of one, or an entry's file; KEY-N is one draw")
    .option('--run <run>', 'the entries that this run recorded; repeatable', collect)
    .option('-y, --yes', "remove a run's entries without asking")
  addCacheFlags(command)
    .addHelpText(
      'after',
      examples(
        ['reprise rm 3f9a', 'forget every answer to one request'],
        ['reprise rm 3f9a-1', 'forget only its second answer: draws count from 0'],
        ['reprise rm --run 20270102-0915', 'show what a run recorded, and ask before removing it'],
      ),
    )
    .action(rm)
}

async function rm(keys: string[], flags: CacheFlags & { run?: string[]; yes?: boolean }): Promise<void> {
  const runs = (flags.run ?? []).map(namedRun)
  if (keys.length + runs.length === 0) throw new UsageError('Name a key or a run, as in: reprise rm 3f9a')
  await withCache(flags, async (files) => {
    const chosen = await withProgress('Listing entries', (update) => resolveKeys(files, keys, update))
    for (const run of runs) chosen.push(await recordedBy(run, files))
    const ids = [...new Set(chosen.flat())]
    const { location } = files
    const mustAsk = runs.length > 0 && ids.length > 0 && !flags.yes
    if (mustAsk && !flags.json)
      print(
        await preview(
          files,
          ids.map((id) => ({ id })),
        ),
      )
    const removed = !mustAsk || (!flags.json && (await confirm(`Remove ${entries(ids.length)}?`)))
    const result = removed && (await withProgress('Removing', (update) => removeEntries(files, ids, update)))

    if (flags.json) return printJson({ location, removed, ids })
    if (!result) return print(`Nothing was removed. To remove ${entries(ids.length)}, add --yes.\n`)
    const names = ids.length > 0 && ids.length <= MOST_NAMED ? `: ${ids.map(shortId).join(', ')}` : ''
    print(`Removed ${entries(ids.length)} from ${oneLine(location)}${names}.\n`)
    if (result.leftShared)
      print(
        'Earlier turns and long prompts stay in shared files. `reprise prune` removes those that no entry needs.\n',
      )
  })
}
