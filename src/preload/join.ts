import type { Library } from '../fetch/library.ts'
import { below, type OuterRun } from '../setup/outer-run.ts'
import { Catcher } from './catcher.ts'
import { shiftClock } from './clock.ts'
import { intercept } from './intercept.ts'

const JOINED = Symbol.for('llm-reprise.joined')

/** Sends this process's calls to the run that it is inside. Only the first call counts. */
export function joinRun(outer: OuterRun, agentPrototype?: object): void {
  if (JOINED in globalThis) return
  Object.defineProperty(globalThis, JOINED, { value: true })
  if (outer.clockOffsetMs !== undefined) shiftClock(outer.clockOffsetMs)
  for (const name of outer.notForNode) if (below(outer.url, process.env[name] ?? '')) delete process.env[name]

  // A test may have given us the base URL of a run that it opened on that proxy.
  const given = process.env.REPRISE_URL ?? ''
  const proxyUrl = below(outer.url, given) === undefined ? outer.url : given
  const env = { ...process.env }
  let library: Promise<Library> | undefined
  const fetch: typeof globalThis.fetch = async (input, init) => {
    library ??= import('../fetch/library.ts').then(({ libraryFor }) => libraryFor(env))
    return (await library).fetch(input, init)
  }
  const upstreamUrl = async (url: string): Promise<string> =>
    (await import('../setup/addresses.ts')).upstreamUrl(env, url)
  const { addresses, strict } = outer
  intercept(new Catcher({ addresses, strict, proxyUrl, upstreamUrl, fetch }), agentPrototype)
}
