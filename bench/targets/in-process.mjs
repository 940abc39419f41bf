// Targets that replace `fetch` inside the calling process. Their settings are in ../processes/doors.mjs.
import { pathToFileURL } from 'node:url'
import { headersOf } from '../lib/driver.mjs'
import { installPeers } from '../lib/peers.mjs'
import { fromRoot, startNode, TIME_LIMIT_MS } from '../lib/processes.mjs'
import { modeOf } from './proxies.mjs'

function doorTarget(door, { ours = false, preload } = {}) {
  async function run({ bench, phase, workload, calls, store, upstream }) {
    if (!ours) installPeers()
    const { route, connections } = workload
    const mode = modeOf(phase)
    const env = bench.env()
    const node = ours ? bench.profileArgs(`${workload.name}-${door}-${phase}`) : []
    if (preload) {
      node.push('--import', pathToFileURL(fromRoot(preload)).href)
      const routes = `${env.REPRISE_UPSTREAM},${route}=${upstream}`
      Object.assign(env, { REPRISE_CACHE: store, REPRISE_MODE: mode, REPRISE_UPSTREAM: routes })
    }
    // SDKs pass the body as a string.
    const requests = calls.map((call) => ({
      url: upstream + call.path,
      method: 'POST',
      headers: headersOf(call),
      body: call.body.toString(),
    }))
    const options = { ipc: true, env, cwd: bench.tempDir('cwd'), timeout: TIME_LIMIT_MS }
    const child = startNode([...node, fromRoot('bench/processes/fetcher.mjs')], options)
    const recording = phase === 'record'
    const outcome = await child.ask({ door, recording, mode, store, route, upstream, connections, requests })
    await child.exited
    return outcome
  }
  return { name: door, ours, run }
}

export const fetchFloor = doorTarget('floor', { ours: true })
export const nock = doorTarget('nock')
export const polly = doorTarget('polly')
export const cacheFetch = doorTarget('fetch', { ours: true })
export const register = doorTarget('register', { ours: true, preload: 'dist/register.js' })
