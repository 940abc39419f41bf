import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { cleanUp } from './clean-up.ts'
import { tempDir } from './files.ts'
import { type Call, CLOSED_URL, gate, open, send } from './http.ts'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
/** The built command: run `npm run build` first. */
export const CLI = join(ROOT, 'dist/cli.cjs')
/** A program that sends the calls on its standard input to the proxy of `reprise run`. */
export const SEND_CALLS = join(ROOT, 'test/support/send-calls.mjs')

export interface ProcessOptions {
  /** A new temporary directory unless given. */
  cwd?: string
  /** Added to the isolated environment; undefined removes a variable. */
  env?: Record<string, string | undefined>
  /** Takes the place of every built-in provider address. Without it they all lead to a closed port. */
  provider?: { url: string }
  input?: string
}

export interface Finished {
  status: number | null
  signal: string | null
  stdout: string
  stderr: string
}

/** Starts any program in a process group of its own, which is killed after the test. */
export function start(
  command: string,
  args: string[],
  { cwd = tempDir(), env, provider, input }: ProcessOptions = {},
) {
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, REPRISE_UPSTREAM: `*=${provider?.url ?? CLOSED_URL}`, ...env },
    detached: true,
  })
  child.stdin.on('error', () => {}).end(input)

  const output = { stdout: '', stderr: '' }
  let change = gate()
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text: string) => {
      output[stream] += text
      change.release()
      change = gate()
    })
  }

  let running = true
  const finished = once(child, 'close').then(([status, signal]): Finished => {
    running = false
    change.release()
    return { status, signal, ...output }
  })

  /** Kills the program and its children at once, as a crash would. */
  function kill() {
    try {
      if (running) process.kill(-child.pid!, 'SIGKILL')
    } catch {
      // It ended by itself a moment ago.
    }
    return finished
  }
  cleanUp(kill)

  return {
    cwd,
    child,
    /** Everything printed so far. */
    output,
    finished,
    kill,
    /** Signals the program alone and waits for its end. */
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal)
      return finished
    },
    /** Waits until either stream matches. Rejects, with the output, if the program ends first. */
    async printed(pattern: RegExp) {
      for (;;) {
        const match = pattern.exec(output.stderr) ?? pattern.exec(output.stdout)
        if (match) return match
        if (!running) throw new Error(`Ended without printing ${pattern}:\n${output.stdout}${output.stderr}`)
        await change.passed
      }
    },
  }
}

/** Starts a `reprise` command without waiting for it. */
export function startReprise(args: string[], options?: ProcessOptions) {
  return start(process.execPath, [CLI, ...args], options)
}

/** Runs a `reprise` command to its end. */
export function reprise(args: string[], options?: ProcessOptions) {
  return startReprise(args, options).finished
}

export type Proxy = Awaited<ReturnType<typeof serve>>

/**
 * Starts `reprise serve` on a free port.
 *
 * @example
 * const proxy = await serve({ provider, args: ['--mode', 'record'] })
 * const { outcome, text } = await proxy.send(openaiChat.request('Name a river'))
 */
export async function serve({ args = [], ...options }: ProcessOptions & { args?: string[] } = {}) {
  const server = startReprise(['serve', '--port', '0', ...args], options)
  const url = (await server.printed(/listening on (http:\/\/[\d.]+:\d+)\s/))[1]!
  return {
    ...server,
    url,
    /** Where the store is, unless `--cache` says otherwise. */
    cache: join(server.cwd, '.reprise'),
    send: (call: Call) => send(url, call),
    open: (call: Call) => open(url, call),
  }
}

/** What the program of `runCalls` saw for one call. */
export interface Seen {
  status: number
  outcome?: string
  key?: string
  text: string
}

/** Sends `calls`, in turn or `together`, from a program under `reprise run` that swallows error answers. */
export async function runCalls(
  calls: Call[],
  { args = [], together, ...options }: ProcessOptions & { args?: string[]; together?: boolean } = {},
) {
  const input = JSON.stringify(calls)
  const result = await reprise(
    ['run', ...args, '--', process.execPath, SEND_CALLS, ...(together ? ['--together'] : [])],
    { ...options, input },
  )
  const answers: Seen[] = result.stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
  return { ...result, answers }
}
