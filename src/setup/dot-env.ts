// The files from which a program may load variables after we have started it.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { parseEnv } from 'node:util'
import type { Environment } from '../key/values.ts'

export interface DotEnv {
  /** The environment over `./.env`, and over each file that the command names with `--env-file`. */
  visible: Environment
  /** Files that only some programs load, such as `.env.local`, by path. */
  possible: Map<string, Environment>
  /** The environment and every file. */
  all: Environment[]
}

const SAMPLE = /\.(?:example|sample|template|dist)$/i

export function readDotEnv(env: Environment, command: readonly string[] = []): DotEnv {
  const named = command.flatMap((word, i) => {
    const [flag, path = command[i + 1]] = word.split(/=(.*)/)
    return /^--env-file(?:-if-exists)?$/.test(flag as string) && path ? path : []
  })
  const loaded = ['.env', ...named].filter(isFile).map((path) => read(path, env))
  const variants = readdirSync('.').filter((name) => name.startsWith('.env.') && !SAMPLE.test(name))
  const others =
    named.length > 0 ? [] : [...variants.filter(isFile), ...besideScripts(command), ...aboveHere()]
  const possible = new Map(others.map((path) => [path, read(path, env)]))
  const visible = Object.assign({}, ...loaded, env) as Environment
  return { visible, possible, all: [env, ...loaded, ...possible.values()] }
}

/** Python's dotenv starts its search at the script. */
function besideScripts(command: readonly string[]): string[] {
  return command
    .filter((word) => existsSync(word))
    .map((word) => join(dirname(word), '.env'))
    .filter(isFile)
}

/** And it takes the nearest one on the way up. */
function aboveHere(): string[] {
  if (isFile('.env')) return []
  for (let folder = process.cwd(); folder !== dirname(folder); ) {
    folder = dirname(folder)
    if (isFile(join(folder, '.env'))) return [join(folder, '.env')]
  }
  return []
}

/** `.env` is also a common name for a Python environment's directory. */
function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true
}

function read(path: string, env: Environment): Environment {
  let text = ''
  try {
    text = new TextDecoder().decode(readFileSync(path))
  } catch {
    // The program cannot read it either.
  }
  const own = parseEnv(text) as Record<string, string>
  for (const [name, value] of Object.entries(own)) {
    own[name] = value.replace(
      /\$\{(\w+)(?::-([^}]*))?\}/g,
      (_, other: string, fallback = '') => env[other] ?? own[other] ?? (fallback as string),
    )
  }
  return own
}
