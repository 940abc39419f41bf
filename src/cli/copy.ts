import { type Command, Option } from 'commander'
import { UsageError } from '../errors.ts'
import { type Copied, copy, type NotCopied } from '../recordings/copy.ts'
import type { CacheFiles } from '../recordings/files.ts'
import { shortId } from '../recordings/ids.ts'
import { openRecordings } from '../recordings/open.ts'
import type { Recordings } from '../recordings/recordings.ts'
import { neededBy } from '../report/log/run-entries.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson, styleFor } from '../report/text/terminal.ts'
import { count, counted } from '../report/text/words.ts'
import { settingsOf } from './flags.ts'
import { collect, entries, namedRun, print, requireCache, withFiles, withProgress } from './upkeep.ts'

interface Flags {
  run?: string[]
  replace?: boolean
  keep?: boolean
  fromNamespace?: string
  toNamespace?: string
  json?: boolean
}

const MOST_NAMED = 10
const REASONS: Record<NotCopied, string> = {
  conflict: 'the target has another answer. Add --replace to replace it, or --keep to keep it',
  absent: 'the run used it, but the source no longer has it',
  damaged: 'it is damaged in the source. See `reprise verify`',
  'newer-format': 'it has a newer format on one side. Upgrade llm-reprise',
  incomplete: 'a MAS file takes and gives only whole requests, and this one is not. See `reprise verify`',
}

export function define(command: Command): void {
  command
    .argument('<from>', 'a directory, redis://, s3:// or a MAS .json file')
    .argument('<to>', 'the same; it keeps what it already has')
    .option('--run <run>', 'only what this run used; repeatable', collect)
    .option('--replace', 'replace an entry that has another answer in the target')
    .addOption(
      new Option('--keep', "keep the target's answer, and do not count that as a failure").conflicts(
        'replace',
      ),
    )
    .option('--from-namespace <name>', "the source's namespace (default: REPRISE_NAMESPACE)")
    .option('--to-namespace <name>', "the target's namespace (default: REPRISE_NAMESPACE)")
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        ['reprise copy s3://bucket/team .reprise', "pull the team's cache; run it again to resume"],
        ['reprise copy redis://cache:6379 archive --run 20270102-0915', 'freeze one run into a directory'],
        ['reprise copy .reprise llm_cache.json', 'export for MAS'],
      ),
    )
    .action(copyBetween)
}

async function copyBetween(source: string, target: string, flags: Flags): Promise<void> {
  if (!source.trim() || !target.trim()) throw new UsageError('FROM and TO must each name a cache.')
  const { namespace } = settingsOf({})
  const open = (place: string, given = namespace): Promise<Recordings> =>
    openRecordings(place, given || undefined)
  const result = await withFiles(await open(source, flags.fromNamespace), async (from) => {
    requireCache(from)
    return withFiles(await open(target, flags.toNamespace), (to) => copyFiles(from, to, flags))
  })
  const failures = result.notCopied.filter(({ why }) => !flags.keep || why !== 'conflict')
  if (failures.length > 0) process.exitCode = 1
  if (flags.json) printJson(result)
  else print(render(result, failures))
}

type Result = Copied & { from: string; to: string }

async function copyFiles(from: CacheFiles, to: CacheFiles, flags: Flags): Promise<Result> {
  const places = { from: from.location, to: to.location }
  if (from.isAt(places.to))
    throw new UsageError(`FROM and TO are the same cache, ${places.to}. Name another.`)
  const runs = flags.run?.map(namedRun)
  const needed = runs && (await Promise.all(runs.map((run) => neededBy(run, from))))
  const ids = needed && new Set(needed.flatMap((each) => [...each]))
  const replace = flags.replace ?? false
  const copied = await withProgress('Copying files', (onProgress) =>
    copy(from, to, { ids, replace, onProgress }),
  )
  for (const run of runs ?? []) copied.foreign += run.calls().filter((call) => call.foreign).length
  return { ...places, ...copied }
}

function render(result: Result, failures: Copied['notCopied']): string {
  const { copied, replaced, same, foreign, sharedFiles, missingShared, notCopied } = result
  const style = styleFor(process.stdout)
  const shared = sharedFiles > 0 ? ` and ${counted(sharedFiles, 'shared file')}` : ''
  const kept = notCopied.length - failures.length
  const lines = [
    oneLine(`Copied ${entries(copied + replaced)}${shared} from ${result.from} to ${result.to}.`),
    replaced > 0 && `Replaced another answer: ${count(replaced)}.`,
    same > 0 && `Already there: ${count(same)}.`,
    kept > 0 && `Kept the target's own answer: ${count(kept)}.`,
    foreign > 0 && `Left out ${entries(foreign)} that MAS wrote, since it keeps no request to key them by.`,
    missingShared.length > 0 &&
      style.yellow(
        `The source lacks ${counted(missingShared.length, 'shared file')}. Hits still work; see \`reprise verify\`.`,
      ),
    ...Object.entries(REASONS).map(([reason, text]) => {
      const ids = failures.filter(({ why }) => why === reason).map(({ id }) => oneLine(shortId(id)))
      const named =
        ids.slice(0, MOST_NAMED).join(', ') + (ids.length > MOST_NAMED ? ', … (--json lists all)' : '')
      return ids.length > 0 && `${style.red(`Not copied, ${entries(ids.length)}:`)} ${text}.\n  ${named}`
    }),
  ]
  return `${lines.filter(Boolean).join('\n')}\n`
}
