// What the operating system knows of a process, and Node does not tell.
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'

/** Whether the terminal's own signals reach this process, and so its children. */
export function isInForeground(): boolean {
  if (process.platform === 'win32') return true
  if (process.platform !== 'linux') return ps('stat', process.pid).includes('+')
  const [, , group, , , foregroundGroup] = statOf(process.pid)
  return group === foregroundGroup
}

/** Tells a process from every other that has had its id. On Windows this is slow. */
export function startOf(pid: number): string {
  if (process.platform === 'win32')
    return execFileSync('powershell', ['-NoProfile', `(Get-Process -Id ${pid}).StartTime.Ticks`]).toString()
  if (process.platform !== 'linux') return ps('lstart', pid)
  const ticksSinceBoot = statOf(pid)[19]
  return `${readFileSync('/proc/sys/kernel/random/boot_id', 'latin1')} ${ticksSinceBoot}`
}

function ps(field: string, pid: number): string {
  return execFileSync('ps', ['-o', `${field}=`, '-p', `${pid}`]).toString()
}

/** The fields that proc(5) lists after the process's name. */
function statOf(pid: number): string[] {
  const stat = readFileSync(`/proc/${pid}/stat`, 'latin1')
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ')
}
