// Each in-process door loads its code, then returns `open(job)`, which gives `{ fetch, close }`.
import { hash } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

const globalFetch = (url, init) => globalThis.fetch(url, init)

/** The least a `fetch` can do: SHA-256 of the body, and a `Response` from a Map. */
async function floor() {
  return ({ recording, store }) => {
    const file = join(store, 'answers.json')
    const answers = new Map(recording ? [] : JSON.parse(readFileSync(file, 'utf8')))
    async function fetch(url, init) {
      const key = hash('sha256', init.body)
      if (recording) answers.set(key, await (await globalFetch(url, init)).text())
      return new Response(answers.get(key))
    }
    return { fetch, close: () => recording && writeFileSync(file, JSON.stringify([...answers])) }
  }
}

async function nock() {
  const { back } = (await import('nock')).default
  return async ({ recording, store }) => {
    back.fixtures = store
    back.setMode(recording ? 'record' : 'lockdown')
    const { nockDone } = await back('recording.json')
    return { fetch: globalFetch, close: nockDone }
  }
}

async function polly() {
  const { Polly } = (await import('@pollyjs/core')).default
  const adapter = (await import('@pollyjs/adapter-fetch')).default
  const persister = (await import('@pollyjs/persister-fs')).default
  return ({ recording, store }) => {
    const instance = new Polly('recording', {
      mode: recording ? 'record' : 'replay',
      adapters: [adapter],
      persister,
      persisterOptions: { fs: { recordingsDir: store }, disableSortingHarEntries: true },
      matchRequestsBy: { headers: false, order: false },
      recordIfMissing: false,
      logLevel: 'silent',
    })
    return { fetch: globalFetch, close: () => instance.stop() }
  }
}

async function library() {
  const { createReprise } = await import('../../dist/index.js')
  return ({ mode, store, route, upstream }) => {
    const cache = createReprise({ cache: store, mode, upstream: { [route]: upstream } })
    return { fetch: cache.fetch, close: () => cache.close() }
  }
}

/** `node --import` has already done the loading. */
async function register() {
  return () => ({ fetch: globalFetch, close() {} })
}

export const DOORS = { floor, nock, polly, fetch: library, register }
