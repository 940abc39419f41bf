import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

/** No process or phase may take longer. */
export const TIME_LIMIT_MS = 120_000

/** The absolute path of a file in the repository. */
export const fromRoot = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url))

export const CLI = fromRoot('dist/cli.cjs')

const running = new Set()
process.once('exit', () => {
  for (const child of running) child.kill()
})

/** Starts `node ARGS`. With `ipc`, `ask` sends a message and `next` waits for one. */
export function startNode(args, { ipc, ...options } = {}) {
  const startedAt = performance.now()
  const stdio = ['ignore', 'pipe', 'pipe', ...(ipc ? ['ipc'] : [])]
  const child = spawn(process.execPath, args, { stdio, serialization: 'advanced', ...options })
  running.add(child)
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text
    })
  }
  const exited = once(child, 'close').then(([status, signal]) => {
    running.delete(child)
    return { status: status ?? signal, ms: performance.now() - startedAt, ...output }
  })
  const died = async () => {
    const { status, stderr } = await exited
    throw new Error(`exited with ${status}: ${stderr.trim().slice(-600)}`)
  }
  const next = () => Promise.race([once(child, 'message').then(([message]) => message), died()])
  return {
    pid: child.pid,
    startedAt,
    exited,
    died,
    next,
    firstOutput: () => Promise.race([once(child.stdout, 'data').then(([text]) => text.trim()), died()]),
    isRunning: () => running.has(child),
    ask(message) {
      child.send(message)
      return next()
    },
    async stop() {
      child.kill()
      const timer = setTimeout(() => child.kill('SIGKILL'), 10_000)
      await exited
      clearTimeout(timer)
    },
  }
}

/** Runs `node ARGS` to its end. Resolves to `{ status, ms, stdout, stderr }`. */
export function runNode(args, options) {
  return startNode(args, { timeout: TIME_LIMIT_MS, ...options }).exited
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** Waits until a process accepts connections. Polling treats all alike: some print nothing when ready. */
export async function untilListening(server, port) {
  while (server.isRunning()) {
    const socket = connect(port, '127.0.0.1')
    try {
      await once(socket, 'connect')
      return
    } catch (error) {
      if (performance.now() - server.startedAt > TIME_LIMIT_MS) throw error
      await sleep(2)
    } finally {
      socket.destroy()
    }
  }
  await server.died()
}
