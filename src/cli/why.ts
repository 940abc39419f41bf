import type { Command } from 'commander'
import type { CacheChoice } from '../report/log/run-caches.ts'
import { type RunLog, readRun } from '../report/log/runs.ts'
import { DEFAULT_LIMIT, explainCall, explainRun } from '../report/misses/explain.ts'
import { accountedFor, renderExplanations } from '../report/misses/explanation-text.ts'
import { needsExplaining } from '../report/misses/follow-on.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson, progress, styleFor } from '../report/text/terminal.ts'
import { ago, count, counted } from '../report/text/words.ts'
import { OPTION_RULES } from '../setup/options.ts'
import { wrongValue } from '../setup/quantities.ts'
import { DEFAULT_CACHE } from '../setup/settings.ts'

interface Flags {
  cache?: string
  call?: string
  all?: boolean
  json?: boolean
}

export function define(command: Command): void {
  command
    .argument('[run]', 'an id, the start of one, or a JSON report; the latest run if left out')
    .option('--call <number>', 'explain this call alone, with nothing left out of the diff')
    .option('--all', `explain every miss, however many; otherwise up to ${DEFAULT_LIMIT}`)
    .option('--cache <place>', 'compare with this cache in place of the one that the run used')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      examples(
        ['reprise why', 'the misses of the latest run'],
        ['reprise why 20270102-0915', 'of the run whose id starts so'],
        ['reprise why report.json', 'of a run on another machine, from its --report file'],
        ['reprise why --call 7', 'one miss in full'],
      ),
    )
    .action(why)
}

export function cacheChoice(cache: string | undefined): CacheChoice {
  const placeOf = (given: string): string => OPTION_RULES.cache.parse(given, '--cache') as string
  return {
    cache: cache && placeOf(cache),
    usual: placeOf(process.env.REPRISE_CACHE?.trim() || DEFAULT_CACHE),
  }
}

async function why(reference: string | undefined, { cache, call, all, json }: Flags): Promise<void> {
  if (call !== undefined && !/^\d+$/.test(call)) throw wrongValue('--call', "a call's number", call)
  const run = readRun(reference)
  const indexing = progress('Indexing the cache, once')
  const comparing = progress('Explaining misses')
  const options = {
    onExplained: comparing.update,
    ...cacheChoice(cache),
    onProgress: indexing.update,
    limit: all ? Infinity : undefined,
  }
  const explaining = call
    ? explainCall(run, Number(call), options).then((one) => [one])
    : explainRun(run, options)
  const explanations = await explaining.finally(indexing.end).finally(comparing.end)
  const misses = run.calls().filter(needsExplaining).length
  const unexplained = call ? 0 : misses - accountedFor(explanations)
  const { id, name, state, totals } = run
  if (json)
    return printJson({ run: { id, name, state, calls: totals.calls }, misses, unexplained, explanations })

  const style = styleFor(process.stdout)
  const blocks = [
    `${style.dim(oneLine(`Run ${id} (${name}), ${ago(run.updatedAt)}:`))} ${verdictOf(run, misses)}\n`,
    renderExplanations(explanations, style),
    unexplained > 0 && `${counted(unexplained, 'more miss is', 'more misses are')} not shown. Add --all.\n`,
  ]
  process.stdout.write(blocks.filter(Boolean).join('\n'))
}

function verdictOf(run: RunLog, misses: number): string {
  const { calls, hits } = run.totals
  if (calls === 0) return 'it made no call.'
  const logged = run.calls().length
  const all = logged < calls ? `the ${counted(logged, 'call')} still in its log` : counted(calls, 'call')
  if (misses > 0) return `${count(misses)} of ${all} missed.`
  return hits === calls
    ? 'no miss. Every call was served from the cache.'
    : `no miss among ${all}; ${count(hits)} served from the cache.`
}
