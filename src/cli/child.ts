// The program under `reprise run`: its name, its signals and its exit status.
import { existsSync } from 'node:fs'
import { constants } from 'node:os'
import { basename } from 'node:path'
import { x } from 'tinyexec'
import { codeOf, messageOf, UsageError } from '../errors.ts'
import type { Environment } from '../key/values.ts'
import { isInForeground } from '../setup/processes.ts'

/** Their first words name a script, and cannot be a password. */
const LAUNCHERS = /^(?:npm|npx|pnpm|yarn|bun|bunx|deno|uv|uvx|poetry|cargo|go|make|just|dotnet|mvn|gradle)$/

/** Goes into entries, which are committed, so it leaves out any argument that could be a secret. */
export function nameOf(program: string, args: readonly string[]): string {
  const words = [basename(program)]
  for (const word of args.slice(0, 2)) {
    if (/^[^-]/.test(word) && existsSync(word)) words.push(basename(word))
    else if (LAUNCHERS.test(words[0] as string) && /^[a-z][a-z:-]{0,23}$/.test(word)) words.push(word)
    else break
  }
  return words.join(' ')
}

/** A terminal sends these to every process in its foreground group. */
const FROM_KEYBOARD: NodeJS.Signals[] = ['SIGINT', 'SIGQUIT', 'SIGBREAK']
const FORWARDED: NodeJS.Signals[] = [...FROM_KEYBOARD, 'SIGTERM', 'SIGHUP', 'SIGUSR2']

/** Gives the exit status, as a shell would show it. */
export async function execute(program: string, args: string[], env: Environment): Promise<number> {
  const child = x(program, args, { nodePath: false, nodeOptions: { env, stdio: 'inherit' } })
  const forward = (signal: NodeJS.Signals): void => {
    // Many programs take a second Ctrl-C as an order to quit at once.
    if (!FROM_KEYBOARD.includes(signal) || !isInForeground()) child.kill(signal)
  }
  for (const signal of FORWARDED) process.on(signal, forward)
  try {
    await child
  } catch (error) {
    // What follows `=` may be a key.
    throw new UsageError(`Cannot run ${program.replace(/=.*/s, '=…')}: ${whyNotStarted(program, error)}`)
  } finally {
    for (const signal of FORWARDED) process.off(signal, forward)
  }
  const signal = child.process?.signalCode
  return signal ? 128 + constants.signals[signal] : (child.exitCode ?? 1)
}

function whyNotStarted(program: string, error: unknown): string {
  if (codeOf(error) === 'EACCES') return 'it is not executable. Put its interpreter first, or use chmod +x.'
  if (codeOf(error) !== 'ENOENT') return `${messageOf(error)}.`
  if (/^\w+=/.test(program)) return 'the command was not found. Put variables before `reprise run`.'
  if (/\s/.test(program)) return "the command was not found. Leave out the quotes, or use sh -c 'COMMAND'."
  return 'the command was not found. Check its name and the PATH.'
}
