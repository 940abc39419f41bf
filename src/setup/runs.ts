// The options of a run that a user opens, through the library or over HTTP.
import { parseMode } from '../engine/modes.ts'
import type { RunOptions } from '../engine/run.ts'
import { UsageError } from '../errors.ts'
import { VALUE_NAMES } from '../key/values.ts'
import { OPTION_RULES, type Options } from './options.ts'
import { wrongValue } from './quantities.ts'

/** What is left out comes from the enclosing run, or else from the cache. An empty path is off. */
export interface OwnRunOptions extends Pick<Options, 'mode' | 'sample' | 'repeats'> {
  /** Shown in reports and stored in entries. */
  name?: string | undefined
  /** The directory that this attempt works in. */
  workspace?: string | undefined
  /** The folder around the workspace. */
  attempt?: string | undefined
  /** The agent's home directory. */
  home?: string | undefined
  /** Where the agent keeps its sessions. */
  sessionRoot?: string | undefined
  /** A test's own temporary directory. */
  temp?: string | undefined
  /** This attempt's id, if prompts hold it. */
  runId?: string | undefined
}

const NAMES: readonly string[] = ['name', 'mode', 'sample', 'repeats', ...VALUE_NAMES]
const LONGEST_TEXT = 4096

export function checkRunOptions(given: OwnRunOptions): RunOptions {
  const { name, mode, repeats, sample: label, ...values } = given
  const sample = label === undefined ? label : OPTION_RULES.sample.parse(label, `A run's "sample"`)
  for (const [option, value] of Object.entries({ ...given, sample })) {
    if (!NAMES.includes(option))
      throw new UsageError(
        `A run has no option "${option.slice(0, 40)}". Its options are ${NAMES.join(', ')}.`,
      )
    if (value !== undefined && (typeof value !== 'string' || value.length > LONGEST_TEXT))
      throw wrongValue(`A run's "${option}"`, `text of up to ${LONGEST_TEXT} characters`, value)
  }
  return {
    name,
    sample,
    values,
    mode: mode && parseMode(mode, `A run's "mode"`),
    repeats: repeats && OPTION_RULES.repeats.parse(repeats, `A run's "repeats"`),
  }
}
