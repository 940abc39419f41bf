import { rmSync } from 'node:fs'
import { type Command, Option } from 'commander'
import type { CacheFiles } from '../recordings/files.ts'
import { type Pruned, prune } from '../recordings/prune.ts'
import { type PruneRules, planPrune } from '../recordings/prune-plan.ts'
import { staleScratchFiles } from '../recordings/scratch.ts'
import { survey } from '../recordings/survey.ts'
import { unusedRule } from '../report/log/run-entries.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson } from '../report/text/terminal.ts'
import { count, counted, percent, sizeOf } from '../report/text/words.ts'
import { parseAge, parseSize, withUnit } from '../setup/quantities.ts'
import {
  addCacheFlags,
  type CacheFlags,
  confirm,
  entries,
  namedRun,
  preview,
  print,
  withCache,
  withProgress,
} from './upkeep.ts'

type Flags = CacheFlags & {
  unused?: string[]
  olderThan?: string
  maxSize?: string
  yes?: boolean
  dryRun?: boolean
}

interface Summary {
  location: string
  /** False for a preview. */
  removed: boolean
  entries: number
  sharedFiles: number
  temporaryFiles: number
  bytes: number
  before: { entries: number; bytes: number }
}

export function define(command: Command): void {
  command
    .option('--unused <run...>', 'entries that none of these runs asked for')
    .option('--older-than <age>', 'entries recorded before that, such as 30d')
    .option('--max-size <size>', 'the oldest entries, until the cache fits in this, such as 500MB')
    .option('-y, --yes', 'remove without asking')
    .addOption(new Option('--dry-run', 'only show what would go').conflicts('yes'))
  addCacheFlags(command)
    .addHelpText(
      'after',
      `\nAn entry goes only if every rule that you give lets it.\n${examples(
        ['reprise prune --unused 20270102-0915', 'show what that run did not use, and ask'],
        ['reprise prune --unused unit.json e2e.json --yes', 'keep only what two CI jobs used'],
        ['reprise prune --older-than 30d --max-size 2GB', 'shrink to 2 GB, but keep the last 30 days'],
        ['reprise prune', 'only leftovers: shared and temporary files that nothing needs'],
      )}`,
    )
    .action((flags: Flags) => withCache(flags, (files) => pruneCache(files, flags)))
}

async function rulesOf({ unused, olderThan, maxSize }: Flags, files: CacheFiles): Promise<PruneRules> {
  return {
    recordedBefore: olderThan === undefined ? undefined : Date.now() - parseAge(olderThan, '--older-than'),
    maxSize:
      maxSize === undefined ? undefined : parseSize(withUnit(maxSize, '--max-size', 'MB'), '--max-size'),
    unused: unused && (await unusedRule(unused.map(namedRun), files)),
  }
}

async function pruneCache(files: CacheFiles, flags: Flags): Promise<void> {
  const rules = await rulesOf(flags, files)
  const found = await withProgress('Reading files', (update) => survey(files, update))
  const before = { entries: found.entries.length, bytes: found.bytes }
  const plan = planPrune(found, rules)
  let scratch = staleScratchFiles(files.store)
  const summarize = ({ entries: gone, sharedFiles, bytes }: Pruned, removed: boolean): Summary => ({
    location: files.location,
    removed,
    entries: gone.length,
    sharedFiles,
    temporaryFiles: scratch.length,
    bytes,
    before,
  })

  let summary = summarize(plan, false)
  let chosen = plan.entries
  const hasWork = summary.entries + summary.sharedFiles + summary.temporaryFiles > 0
  if (!flags.json) {
    if (summary.entries > 0) print(await preview(files, chosen))
    if (!hasWork) print(`There is nothing to prune in ${oneLine(summary.location)}.\n`)
    else if (!flags.yes) print(`Would remove ${describe(summary)}\n`)
  }
  const mayAsk = hasWork && !flags.dryRun && !flags.json
  if (flags.yes || (mayAsk && (await confirm('Remove them?')))) {
    const pruned = await withProgress('Removing', (update) => prune(files, plan, update))
    scratch = staleScratchFiles(files.store)
    for (const path of scratch) rmSync(path, { force: true })
    summary = summarize(pruned, true)
    chosen = pruned.entries
  }
  if (flags.json) return printJson({ ...summary, ids: chosen.map(({ id }) => id) })

  const spared = plan.entries.length - summary.entries
  const left = before.bytes - summary.bytes
  if (hasWork)
    print(
      summary.removed
        ? `Removed ${describe(summary)}\n`
        : 'Nothing was removed. To remove them, add --yes.\n',
    )
  if (spared > 0) print(`Kept ${entries(spared)} that a recorder was working on.\n`)
  if (left > (rules.maxSize ?? Infinity))
    print(
      `That leaves ${sizeOf(left)}, over --max-size: the rest is kept by another rule, or is not ours to remove.\n`,
    )
}

function describe({ location, entries: gone, sharedFiles, temporaryFiles, bytes, before }: Summary): string {
  const parts = [
    `${count(gone)} of ${entries(before.entries)}`,
    ...(sharedFiles > 0 ? [counted(sharedFiles, 'shared file')] : []),
    ...(temporaryFiles > 0 ? [counted(temporaryFiles, 'stale temporary file')] : []),
  ]
  const share = `${sizeOf(bytes)} of ${sizeOf(before.bytes)} (${percent(bytes / (before.bytes || 1))})`
  return `${new Intl.ListFormat('en-GB').format(parts)}: ${share} in ${oneLine(location)}.`
}
