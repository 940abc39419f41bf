// What the server sends and the page shows. Both import this, so it loads nothing.

import type { Conversation, ShownEntry } from '../report/entries/conversation.ts'
import type { Listing } from '../report/entries/listing.ts'
import type { LoggedCall } from '../report/log/calls.ts'
import type { RunSummary } from '../report/log/runs.ts'
import type { Explanation } from '../report/misses/explanation.ts'
import type { Fork, ForkSide } from '../report/misses/fork.ts'
import type { RunReport } from '../report/report.ts'
import type { Cell } from './timeline.ts'

export const PAGE_SIZE = 100

export interface RunRow extends RunReport, Pick<RunSummary, 'state'> {
  /** Changes whenever the log does. */
  version: string
}

export interface RunsData {
  runs: RunRow[]
}

export interface RunData {
  run: RunRow
  timeline: Cell[]
}

export interface CallRow extends LoggedCall {
  prompt?: string | undefined
}

export interface CallsData {
  offset: number
  matching: number
  calls: CallRow[]
}

export interface MissesData {
  misses: number
  explanations: Explanation[]
}

export interface EntryData {
  id: string
  /** The location of the cache that the inspector was started on. */
  cache: string
  entry?: ShownEntry | undefined
  /** Why the entry cannot be read. */
  problem?: string | undefined
}

export interface CallData extends Omit<EntryData, 'id'> {
  run: Pick<RunSummary, 'id' | 'name'>
  call: LoggedCall
  previous?: LoggedCall | undefined
  next?: LoggedCall | undefined
  /** From the log, where no entry holds it. */
  request?: Conversation | undefined
}

export type MissData = Explanation

export interface ForkData extends Omit<Fork, 'sides'> {
  trunk: Cell[]
  sides: (ForkSide & { timeline: Cell[] })[]
}

export interface EntriesData extends Listing {
  cache: string
  offset: number
}
