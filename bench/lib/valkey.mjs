import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { freePort, untilListening } from './processes.mjs'

export const hasValkey = () => spawnSync('valkey-server', ['--version']).status === 0

/** A `valkey-server` from PATH, on loopback, that keeps nothing on disk. */
export async function startValkey(bench) {
  const port = await freePort()
  const flags = ['--bind', '127.0.0.1', '--port', port, '--save', '']
  const child = spawn('valkey-server', flags, { cwd: bench.tempDir('valkey'), stdio: 'ignore' })
  const kill = () => child.kill('SIGKILL')
  process.once('exit', kill)
  const exited = once(child, 'exit')
  const died = () => Promise.reject(new Error('valkey-server did not start'))
  await untilListening({ isRunning: () => child.exitCode === null, startedAt: performance.now(), died }, port)
  const cli = (...args) => execFileSync('valkey-cli', ['-p', port, ...args], { encoding: 'utf8' })
  let looks = 0
  return {
    url: `redis://127.0.0.1:${port}`,
    clear: () => cli('flushall', 'sync'),
    /** The commands that it has run for others, and its memory and CPU time, so far. */
    totals() {
      const info = cli('info')
      const figure = (name) => Number(new RegExp(`^${name}:([\\d.]+)`, 'm').exec(info)[1])
      const cpuMs = (figure('used_cpu_sys') + figure('used_cpu_user')) * 1000
      return { commands: figure('total_commands_processed') - looks++, bytes: figure('used_memory'), cpuMs }
    },
    async stop() {
      process.off('exit', kill)
      kill()
      await exited
    },
  }
}
