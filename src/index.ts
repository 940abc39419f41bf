import { Library } from './fetch/library.ts'
import { type Reprise, repriseOf } from './fetch/reprise.ts'
import type { Options } from './setup/options.ts'
import { resolveSettings } from './setup/settings.ts'

export type { Call, Next, Step } from './engine/call.ts'
export type { Mode } from './engine/modes.ts'
export { RepriseError } from './errors.ts'
export { StrictMissError } from './fetch/library.ts'
export type { Reprise, RunResult } from './fetch/reprise.ts'
export { Body } from './key/body.ts'
export { type RunReport, renderReport } from './report/reporter.ts'
export type { Options } from './setup/options.ts'
export type { OwnRunOptions as RunOptions } from './setup/runs.ts'
export type { Claim, Shelf, Store, StoredItem } from './stores/store.ts'
export type { Answer } from './upstream/exchange.ts'

/**
 * Opens a cache in this process. It starts no server and sets no global.
 * An option that is left out comes from its `REPRISE_*` variable.
 *
 * @example
 * const cache = createReprise({ cache: '.reprise', mode: 'strict' })
 * const openai = new OpenAI({ fetch: cache.fetch })
 */
export function createReprise(options: Options = {}): Reprise {
  return repriseOf(new Library(resolveSettings(options)))
}
