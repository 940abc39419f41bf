// Makes a job's calls through one in-process door. The clock covers opening and closing the recording, which
// some doors do lazily, and leaves out loading code.
import { once } from 'node:events'
import { DOORS } from './doors.mjs'

const [job] = await once(process, 'message')
const open = await DOORS[job.door]()
// Node loads its fetch implementation on first use. Some doors trigger that as they load, so do it for all.
new Response()

const answers = []
let sent = 0

async function work(fetch) {
  while (sent < job.requests.length) {
    const index = sent++
    const { url, ...init } = job.requests[index]
    const response = await fetch(url, init)
    answers[index] = { status: response.status, body: await response.text() }
  }
}

const idle = process.cpuUsage()
const start = performance.now()
const door = await open(job)
await Promise.all(Array.from({ length: job.connections }, () => work(door.fetch)))
await door.close()
const ms = performance.now() - start
const { user, system } = process.cpuUsage(idle)
process.send({ ms, cpuMs: (user + system) / 1000, answers }, () => process.exit())
