// What the commands that look after a cache have in common.
import { existsSync, statSync } from 'node:fs'
import { createInterface } from 'node:readline'
import type { Command } from 'commander'
import { UsageError } from '../errors.ts'
import { CacheFiles } from '../recordings/files.ts'
import { shortId } from '../recordings/ids.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { EntryRow } from '../report/entries/listing.ts'
import { promptOf } from '../report/entries/prompt.ts'
import { turnMemo } from '../report/entries/turn-memo.ts'
import { type RunLog, readRun } from '../report/log/runs.ts'
import { oneLine } from '../report/text/printable.ts'
import { type Progress, progress, type Style, styleFor, table } from '../report/text/terminal.ts'
import { ago, count, counted, excerpt } from '../report/text/words.ts'
import { openCache } from '../setup/pipeline.ts'
import { addSharedFlags, settingsOf } from './flags.ts'

const PREVIEWED = 20

export type CacheFlags = Record<string, unknown> & { json?: boolean }

/** Adds --json, and the options that say which cache is meant. */
export function addCacheFlags(command: Command): Command {
  command.option('--json', 'print JSON')
  return addSharedFlags(command, [
    'cache',
    'namespace',
    'infraRef',
    'runtimeRef',
    'override',
    'anchor',
    'mas',
  ])
}

export async function withCache<Result>(
  flags: CacheFlags,
  work: (files: CacheFiles) => Promise<Result>,
): Promise<Result> {
  return withFiles(await openCache(settingsOf(flags)), work)
}

export async function withFiles<Result>(
  recordings: Recordings,
  work: (files: CacheFiles) => Promise<Result>,
): Promise<Result> {
  try {
    const files = await CacheFiles.of(recordings)
    const { location } = recordings
    if (files.store && existsSync(location) && !statSync(location).isDirectory())
      throw new UsageError(`${location} is not a cache. Give a directory, a URL, or a MAS .json file.`)
    return await work(files)
  } finally {
    await recordings.close()
  }
}

/** A mistyped path must not pass for an empty cache. */
export function requireCache({ recordings: { location } }: CacheFiles): void {
  if (!location.includes('://') && !existsSync(location))
    throw new UsageError(`There is no cache at ${location}. Check the path and the namespace.`)
}

export async function withProgress<Result>(
  label: string,
  work: (update: Progress['update']) => Promise<Result>,
): Promise<Result> {
  const { update, end } = progress(label)
  return work(update).finally(end)
}

/** False without a terminal to ask on. */
export async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false
  process.stderr.write(`${question} [y/N] `)
  const lines = createInterface({ input: process.stdin, terminal: false })
  const { value } = (await lines[Symbol.asyncIterator]().next()) as { value?: string }
  lines.close()
  return /^y(?:es)?$/i.test(value?.trim() ?? '')
}

export function print(text: string): void {
  process.stdout.write(text)
}

export function entries(amount: number): string {
  return counted(amount, 'entry', 'entries')
}

/** For a flag that may be given several times. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value]
}

/** An empty shell variable must not stand for whichever run there is. */
export function namedRun(reference: string): RunLog {
  if (reference.trim() === '')
    throw new UsageError('The run is empty. Give an id from `reprise runs`, or a JSON report.')
  return readRun(reference)
}

/** The first few of the entries that are about to go. */
export async function preview({ recordings }: CacheFiles, chosen: { id: string }[]): Promise<string> {
  const memo = turnMemo()
  const describe = async ({ id }: { id: string }): Promise<Row> => {
    // One that cannot be read is still named.
    const [entry, request] = await Promise.all([recordings.entry(id), recordings.request(id, memo)]).catch(
      () => [],
    )
    return {
      id,
      recordedAt: entry?.recordedAt,
      model: entry?.model,
      prompt: request && promptOf(request, 200),
    }
  }
  const rows: Row[] = []
  // One at a time, since each request may be huge.
  for (const each of chosen.slice(0, PREVIEWED)) rows.push(await describe(each))
  const more =
    chosen.length > PREVIEWED ? `and ${count(chosen.length - PREVIEWED)} more, which --json lists\n` : ''
  return entryTable(rows, styleFor(process.stdout)) + more
}

type Row = Pick<EntryRow, 'id' | 'recordedAt' | 'model' | 'prompt' | 'answer' | 'problem'>

export function entryTable(rows: Row[], style: Style): string {
  const hasAnswers = rows.some(({ answer }) => answer)
  const width = Math.max(20, Math.floor(((process.stdout.columns || 140) - 56) / (hasAnswers ? 2 : 1)))
  const cell = (text: string | undefined, length: number): string =>
    oneLine(excerpt(text ?? '', length)) || '-'
  const cells = rows.map(({ id, recordedAt, model, prompt, answer, problem }) => [
    style.cyan(oneLine(shortId(id))),
    recordedAt ? ago(recordedAt) : '-',
    cell(model, 24),
    problem ? style.red('cannot be read: see `reprise verify`') : cell(prompt, width),
    hasAnswers ? cell(answer, width) : '',
  ])
  return table([
    ['key', 'recorded', 'model', 'last message', hasAnswers ? 'answer' : ''].map(style.dim),
    ...cells,
  ])
}
