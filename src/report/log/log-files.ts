// One command's log is a folder, which all of its processes write to:
//   calls.jsonl, requests.jsonl   appended to; when full, each becomes `<name>.old` and the older one goes
//   <writer>.json                 one process's totals, which stay right whatever the others have dropped
import { appendFileSync, existsSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { sha256 } from '../../key/digest.ts'
import type { Environment } from '../../key/values.ts'
import { latestFirst, namesIn, stateDirectory } from '../../state.ts'
import type { Totals } from '../costs/totals.ts'
import type { CallContext, CallResult } from './calls.ts'
import { IS_LINE, isSummary } from './log-checks.ts'

export const LOG_FORMAT = 1
export const MOST_LOGS = 200
const MOST_BYTES = 512 * 2 ** 20
const NEWLINE = 10
export const JOURNAL_BYTES = { calls: 32 * 2 ** 20, requests: 64 * 2 ** 20 }
export type JournalName = keyof typeof JOURNAL_BYTES

export interface LoggedCache {
  /** As the store names itself, with the namespace. */
  location: string
  namespace?: string | undefined
  /** Set for a server, whose `location` opens it again, given the password. */
  url?: string | undefined
}

/** One process's part in a command. */
export interface WriterSummary {
  format: number
  /** A process that was started inside another's run has that one's name, a dot, and its own. */
  writer: string
  name: string
  pid: number
  startedAt: number
  updatedAt: number
  mode: string
  caches: LoggedCache[]
  notes: string[]
  totals: Totals
  /** Dollars counted against `--max-cost`. */
  charged: number
  /** False while the process holds calls that are not written yet. */
  flushed: boolean
  ended: boolean
  exitStatus?: number | undefined
}

/** A line of calls.jsonl. */
export interface CallBatch {
  writer: string
  context: CallContext
  calls: CallResult[]
}

export function logsFolder(env?: Environment): string {
  return join(stateDirectory(env), 'runs')
}

/** A command's id can come from the environment, and is about to become a path. */
export function logIdOf(command: string): string {
  if (/^\w[\w.-]{0,78}\w$/.test(command)) return command
  return `${command.replace(/\W+/g, '_').slice(0, 40)}-${sha256(command).slice(0, 8)}`
}

function bytesOf(path: string): Buffer {
  return existsSync(path) ? readFileSync(path) : Buffer.alloc(0)
}

/** A crash can leave half a line or an empty file. What that loses shows in the counts. */
function parsed<Value>(bytes: Buffer): Value | undefined {
  try {
    return bytes.length > 0 ? (JSON.parse(bytes.toString()) as Value) : undefined
  } catch {
    return undefined
  }
}

/** The earliest first. A summary that cannot be read is null. */
export function readSummaries(folder: string): (WriterSummary | null)[] {
  return namesIn(folder)
    .filter((name) => name.endsWith('.json'))
    .map((name) => parsed<WriterSummary>(bytesOf(join(folder, name))))
    .map((summary) => (summary?.format === LOG_FORMAT && isSummary(summary) ? summary : null))
    .sort((a, b) => (a?.startedAt ?? 0) - (b?.startedAt ?? 0))
}

export function readJournal<Line>(folder: string, name: JournalName): Line[] {
  const path = join(folder, `${name}.jsonl`)
  const lines: Line[] = []
  // Line by line, since one character outside Latin-1 would double the size of the whole file as a string.
  for (const each of [`${path}.old`, path]) {
    const bytes = bytesOf(each)
    for (let start = 0, end = 0; start < bytes.length; start = end) {
      end = bytes.indexOf(NEWLINE, start + 1)
      if (end < 0) end = bytes.length
      const line = parsed<Line>(bytes.subarray(start, end))
      if (line && IS_LINE[name](line)) lines.push(line)
    }
  }
  return lines
}

/** One process's end of an appended file. */
export class Journal {
  /** Bytes that this process has appended. */
  written = 0
  private readonly name: JournalName
  private sizeAfterLast = 0

  constructor(name: JournalName) {
    this.name = name
  }

  /** `lines` is told whether the file has lost what this process wrote earlier. */
  append(folder: string, lines: (isFresh: boolean) => unknown[]): void {
    const path = join(folder, `${this.name}.jsonl`)
    let size = statSync(path, { throwIfNoEntry: false })?.size ?? 0
    if (size >= JOURNAL_BYTES[this.name]) {
      renameSync(path, `${path}.old`)
      size = 0
    }
    // One write, so that processes never split each other's lines. The first break ends a torn line.
    const texts = lines(size < this.sizeAfterLast).map((line) => JSON.stringify(line))
    const bytes = Buffer.from(`\n${texts.join('\n')}`)
    this.sizeAfterLast = Infinity
    appendFileSync(path, bytes, { mode: 0o600 })
    this.sizeAfterLast = size + bytes.length
    this.written += bytes.length
  }
}

/** Removes the least recently active logs that are over the bounds. */
export function sweepLogs(logs: string, weigh: boolean): void {
  if (!weigh && namesIn(logs).length <= MOST_LOGS) return
  let bytes = 0
  latestFirst(logs).forEach((id, position) => {
    const folder = join(logs, id)
    for (const name of weigh ? namesIn(folder) : [])
      bytes += statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0
    const isOver = position >= MOST_LOGS || (position > 0 && bytes > MOST_BYTES)
    if (isOver) rmSync(folder, { recursive: true, force: true })
  })
}
