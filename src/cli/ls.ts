import type { Command } from 'commander'
import { listEntries } from '../report/entries/listing.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson, styleFor } from '../report/text/terminal.ts'
import { count } from '../report/text/words.ts'
import { parseDuration, wrongValue } from '../setup/quantities.ts'
import {
  addCacheFlags,
  type CacheFlags,
  entries,
  entryTable,
  print,
  withCache,
  withProgress,
} from './upkeep.ts'

type Flags = CacheFlags & {
  model?: string
  newerThan?: string
  olderThan?: string
  text?: string
  limit: string
  offset: string
  all?: boolean
}

export function define(command: Command): void {
  command
    .option('--model <name>', "only entries whose model's name contains this")
    .option('--newer-than <age>', 'only those recorded within this time, such as 2h')
    .option('--older-than <age>', 'only those recorded before that, such as 30d')
    .option('--text <text>', 'only those with this text in the request or the answer')
    .option('--limit <count>', 'how many to list', '20')
    .option('--offset <count>', 'how many to skip', '0')
    .option('--all', 'list every one')
  addCacheFlags(command)
    .addHelpText(
      'after',
      examples(
        ['reprise ls', 'the latest entries, the newest first'],
        ['reprise ls --model gpt-4o --newer-than 1d', "one model's entries of the last day"],
        ['reprise ls --text "disk full" --all --json', 'every entry that mentions it, for a script'],
      ),
    )
    .action(ls)
}

async function ls(flags: Flags): Promise<void> {
  const { model, text, newerThan, olderThan } = flags
  const options = {
    model,
    text,
    newerThanMs: newerThan === undefined ? undefined : parseDuration(newerThan, '--newer-than'),
    olderThanMs: olderThan === undefined ? undefined : parseDuration(olderThan, '--older-than'),
    offset: wholeNumber(flags.offset, '--offset'),
    limit: flags.all ? undefined : wholeNumber(flags.limit, '--limit'),
  }
  const listing = await withCache(flags, async ({ recordings }) => ({
    location: recordings.location,
    ...(await withProgress('Reading entries', (onProgress) =>
      listEntries(recordings, { ...options, onProgress }),
    )),
  }))
  if (flags.json) return printJson(listing)

  const { total, matching, entries: rows } = listing
  const location = oneLine(listing.location)
  if (total === 0)
    return print(`There are no entries in ${location}. Record some with \`reprise run -- COMMAND\`.\n`)
  const style = styleFor(process.stdout)
  const next = options.offset + rows.length
  const footer = [
    `${count(rows.length)} of ${entries(matching)}`,
    matching < total ? ` that match, among ${count(total)}` : '',
    ` in ${location}.`,
    next < matching ? ` For more, add --offset ${next} or --all.` : '',
    listing.partial ? ' The cache holds more than a listing can cover.' : '',
  ]
  print(`${rows.length > 0 ? entryTable(rows, style) : ''}${style.dim(footer.join(''))}\n`)
}

function wholeNumber(given: string, flag: string): number {
  if (/^\d+$/.test(given)) return Number(given)
  throw wrongValue(flag, 'a whole number', given)
}
