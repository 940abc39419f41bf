// Where MAS looks for things: its config files, its .env files and the anchor.
import { existsSync, readFileSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { parseEnv } from 'node:util'
import { UsageError } from '../errors.ts'
import type { Env } from './env-values.ts'
import { withOverrides } from './override.ts'
import type { Override } from './override-syntax.ts'
import { type Config, configSchema } from './schemas.ts'
import { checked } from './shape.ts'
import { readYaml, type Source } from './yaml.ts'

export interface ConfigFile {
  /** Undefined if there is no such file. */
  folder: string | undefined
  values: Config
  source: Source
}

export interface Workspace {
  cwd: string
  anchor: string
  /** The process's variables over those of the .env files. */
  env: Env
  config: ConfigFile
  user: ConfigFile
  /** `$XDG_CONFIG_HOME/mas`. */
  userFolder: string
  /** The file of an `llm_cache` step that names none. */
  defaultCacheFile: string
  /** The config files, and each manifest as it is loaded. */
  filesRead: string[]
}

export const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile()

const homeOf = (env: Env): string => env.HOME || homedir()

export const pathFrom = (folder: string, path: string, env: Env): string =>
  resolve(
    folder,
    path.replace(/^~(?=$|[/\\])/, () => homeOf(env)),
  )

/** The folder and those above it, as far as the root of its git repository. */
function foldersUpFrom(folder: string): string[] {
  const last = existsSync(join(folder, '.git')) || dirname(folder) === folder
  return last ? [folder] : [folder, ...foldersUpFrom(dirname(folder))]
}

const gitRootOf = (folder: string): string | undefined =>
  foldersUpFrom(folder).find((each) => existsSync(join(each, '.git')))

function dotenvIn(folder: string | undefined): Env {
  const file = folder && join(folder, '.env')
  return file && isFile(file) ? (parseEnv(new TextDecoder().decode(readFileSync(file))) as Env) : {}
}

const rootAbove = (folder: string, cwd: string, env: Env): string | undefined =>
  env.MAS_WORKSPACE_ROOT
    ? pathFrom(cwd, env.MAS_WORKSPACE_ROOT, env)
    : foldersUpFrom(folder).find((each) => isFile(join(each, 'config.yaml')))

export interface Surroundings {
  cwd: string
  env: Env
  anchor?: string | undefined
}

export function anchorAndEnv({ cwd, env, anchor: given }: Surroundings): { anchor: string; env: Env } {
  const near = { ...dotenvIn(cwd), ...env }
  const anchor = given ? pathFrom(cwd, given, near) : (rootAbove(cwd, cwd, near) ?? gitRootOf(cwd) ?? cwd)
  if (given && (!existsSync(anchor) || isFile(anchor))) {
    throw new UsageError(`--anchor: ${anchor} is not a directory. Give the agent manifest's directory.`)
  }
  return { anchor, env: { ...dotenvIn(gitRootOf(anchor)), ...dotenvIn(anchor), ...near } }
}

function readConfig(folder: string, overrides: readonly Override[]): ConfigFile {
  const file = join(folder, 'config.yaml')
  const exists = isFile(file)
  const written: Source = exists ? readYaml(file) : { tree: null, locate: () => file }
  const source = withOverrides({ ...written, tree: written.tree ?? {} }, configSchema, overrides)
  return { folder: exists ? folder : undefined, values: checked(configSchema, source), source }
}

export function openWorkspace(surroundings: Surroundings, overrides: readonly Override[]): Workspace {
  const { cwd } = surroundings
  const { anchor, env } = anchorAndEnv(surroundings)
  const userFolder = join(env.XDG_CONFIG_HOME || join(homeOf(env), '.config'), 'mas')
  const root = rootAbove(anchor, cwd, env) ?? userFolder
  const config = readConfig(root, overrides)
  const user = root === userFolder ? config : readConfig(userFolder, [])
  const cacheFolder =
    user.values.cache_dir ||
    user.values.paths?.cache_dir ||
    join(env.XDG_CACHE_HOME || join(homeOf(env), '.cache'), 'mas')
  const defaultCacheFile = join(pathFrom(userFolder, cacheFolder, env), 'llm_cache.json')
  const filesRead = [root, userFolder].map((folder) => join(folder, 'config.yaml'))
  return { cwd, anchor, env, config, user, userFolder, defaultCacheFile, filesRead }
}
