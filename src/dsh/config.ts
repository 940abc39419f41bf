// The plugin's row in a Cordis config: checked field by field, then turned into the shared settings.
import { isAbsolute, relative, resolve, sep } from 'node:path'
import { messageOf, UsageError } from '../errors.ts'
import { resolveValues } from '../key/values.ts'
import { insideOuterRun } from '../setup/addresses.ts'
import { OPTION_RULES, type OptionRule, type Options } from '../setup/options.ts'
import { resolveSettings, type Settings } from '../setup/settings.ts'
import { workspaceOf } from '../setup/workspace.ts'

const SHARED = [
  'mode',
  'namespace',
  'sample',
  'repeats',
  'usage',
  'pace',
  'workspace',
  'maxAge',
  'maxCost',
  'maxBody',
  'report',
] as const

export interface PluginConfig extends Pick<Options, (typeof SHARED)[number]> {
  /** The cache that all attempts share: a directory, or a `redis://` or `s3://` URL. */
  root: NonNullable<Options['cache']>
  /** Gets `{"hits":4,"misses":0}` when the attempt ends. */
  statsFile?: string | undefined
}

const RULES = new Map<string, OptionRule<unknown>>([
  ['root', OPTION_RULES.cache],
  ['statsFile', OPTION_RULES.report],
  ...SHARED.map((name) => [name, OPTION_RULES[name]] as const),
  // In a config file a bare number is as much in doubt as after the flag.
  [
    'maxAge',
    { ...OPTION_RULES.maxAge, parse: (given, field) => OPTION_RULES.maxAge.parse(String(given), field) },
  ],
])

interface Issue {
  message: string
  path?: string[]
}

function validate(given: unknown): { value: PluginConfig } | { issues: Issue[] } {
  if (typeof (given ?? {}) !== 'object' || Array.isArray(given)) {
    return { issues: [{ message: 'The config must be a mapping, such as { root: /srv/llm-cache }.' }] }
  }
  const config: Record<string, unknown> = {}
  const issues: Issue[] = []
  for (const [field, value] of Object.entries(given ?? {})) {
    try {
      const rule = RULES.get(field)
      if (!rule)
        throw new UsageError(`There is no field "${field}". The fields are ${[...RULES.keys()].join(', ')}.`)
      // YAML reads a blank as null.
      if (value === null || value === undefined) continue
      config[field] = value
      const parsed = rule.parse(value, field)
      // Such as a path with its `~` expanded. The rest are parsed again later, beside their variables.
      if (typeof parsed === 'string') config[field] = parsed
    } catch (error) {
      issues.push({ message: messageOf(error), path: [field] })
    }
  }
  if (config.root === undefined) {
    issues.push({
      message: 'root is required: the absolute path of a cache that all attempts share.',
      path: ['root'],
    })
  }
  return issues.length > 0 ? { issues } : { value: config as unknown as PluginConfig }
}

/** A Standard Schema, which Cordis applies before it loads the plugin. */
export const Config = { '~standard': { version: 1, vendor: 'llm-reprise', validate } } as const

export function settingsOf({ root, ...options }: Omit<PluginConfig, 'statsFile'>): Settings {
  const settings = insideOuterRun(resolveSettings({ ...options, cache: root }))
  const isAttempt = Boolean(settings.values.workspace || settings.env.RERUN_RUN_ID)
  settings.values.workspace = workspaceOf(settings)
  if (typeof root !== 'string' || !isUnshared(root, settings)) return settings

  const cause = `root "${root}" is relative and lands in this attempt's own directory, at ${resolve(root)}`
  const message = `${cause}, so attempts elsewhere will never find it. Give an absolute path.`
  if (isAttempt) throw new UsageError(message)
  // Somebody who always starts DSH in one project may mean it.
  settings.warn(message)
  return settings
}

function isUnshared(root: string, { values }: Settings): boolean {
  if (isAbsolute(root) || root.includes('://')) return false
  const { workspace = [], attempt = [] } = resolveValues(values)
  return [...workspace, ...attempt].some((own) => {
    const way = relative(own, resolve(root))
    return way.split(sep)[0] !== '..' && !isAbsolute(way)
  })
}
