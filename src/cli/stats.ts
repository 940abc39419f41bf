import type { Command } from 'commander'
import { type CacheStats, type ModelStats, statsOf } from '../report/entries/stats.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson, type Style, styleFor, table } from '../report/text/terminal.ts'
import { ago, count, counted, duration, excerpt, money, sizeOf } from '../report/text/words.ts'
import { addCacheFlags, type CacheFlags, print, withCache, withProgress } from './upkeep.ts'

export function define(command: Command): void {
  addCacheFlags(command)
    .addHelpText(
      'after',
      examples(
        ['reprise stats', 'size and age, and tokens, cost and time by model'],
        ['reprise stats --cache s3://bucket/team --json', "a shared cache's figures, for a script"],
      ),
    )
    .action(stats)
}

async function stats(flags: CacheFlags): Promise<void> {
  const found = await withCache(flags, (files) =>
    withProgress('Reading entries', (update) => statsOf(files, update)),
  )
  if (flags.json) printJson(found)
  else print(render(found, styleFor(process.stdout)))
}

function render(found: CacheStats, style: Style): string {
  const { bytes, oldest, newest, models } = found
  const withDetails = (main: string, ...details: (string | 0)[]): string =>
    details.some(Boolean) ? `${main} (${details.filter(Boolean).join(', ')})` : main
  const facts = Object.entries({
    cache: oneLine(found.location),
    entries: withDetails(
      count(found.entries),
      found.laterDraws && counted(found.laterDraws, 'later draw'),
      found.foreign && `${count(found.foreign)} written by MAS`,
      found.unreadable && style.red(`${count(found.unreadable)} unreadable: see \`reprise verify\``),
    ),
    size: withDetails(
      sizeOf(bytes.total),
      bytes.shared && `${sizeOf(bytes.shared)} in ${counted(found.sharedFiles, 'shared file')}`,
      bytes.setAside && `${sizeOf(bytes.setAside)} in ${counted(found.setAside, 'damaged file')} set aside`,
    ),
    oldest: oldest && `${oldest} (${ago(oldest)})`,
    newest: newest && `${newest} (${ago(newest)})`,
  })
  const head = table(facts.flatMap(([name, value]) => (value ? [[style.dim(name), value]] : [])))
  if (models.length === 0) return head
  const headings = ['model', 'entries', 'tokens in', 'tokens out', 'cost', 'time'].map(style.dim)
  return `${head}\n${table([headings, ...models.map(rowOf)], { right: [1, 2, 3, 4, 5] })}`
}

function rowOf(sums: ModelStats): string[] {
  const counts = [sums.entries, sums.inputTokens, sums.outputTokens].map(count)
  return [oneLine(excerpt(sums.model ?? '(none)', 60)), ...counts, money(sums), duration(sums.ms)]
}
