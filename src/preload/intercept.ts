// Catches calls in the global `fetch`, and below that where any other HTTP client opens its connection.
// Every Node process under `reprise run` loads this, so the rest waits for the first call.
import { AsyncLocalStorage } from 'node:async_hooks'
import { syncBuiltinESMExports } from 'node:module'
import net from 'node:net'
import tls from 'node:tls'
import { RepriseError } from '../errors.ts'
import { type FetchInput, isRequest, urlOf } from '../fetch/input.ts'
import { OWN_CALLS, ownCalls } from '../setup/outer-run.ts'
import type { Catcher } from './catcher.ts'
import { MemorySocket } from './memory-socket.ts'

type Connect = (...args: unknown[]) => net.Socket

interface ConnectOptions extends tls.ConnectionOptions {
  /** Set by our own call to a provider. */
  repriseOwnCall?: boolean
}

/**
 * Gives a function that undoes it. `agentPrototype` is that of `http.Agent`, which keeps the `connect` that it
 * found: give it if `node:http` may be loaded already.
 */
export function intercept(catcher: Catcher, agentPrototype?: object): () => void {
  if (!ownCalls()) Object.defineProperty(globalThis, OWN_CALLS, { value: new AsyncLocalStorage() })
  const undo = [
    replace(globalThis, 'fetch', (ordinary: typeof fetch) => catchingFetch(catcher, ordinary)),
    replace(tls, 'connect', (ordinary: Connect) => catchingConnect(catcher, 'https', ordinary)),
    ...['connect', 'createConnection'].map((name) =>
      replace(net, name, (ordinary: Connect) => catchingConnect(catcher, 'http', ordinary)),
    ),
    replace(agentPrototype, 'createConnection', (ordinary: Connect) =>
      catchingConnect(catcher, 'http', ordinary),
    ),
  ]
  syncBuiltinESMExports()
  return () => {
    for (const each of undo) each()
    syncBuiltinESMExports()
  }
}

function replace<Member>(
  owner: object | undefined,
  name: string,
  wrap: (ordinary: Member) => Member,
): () => void {
  const members = (owner ?? {}) as Record<string, Member>
  const ordinary = members[name]
  if (!ordinary) return () => {}
  const ours = (members[name] = wrap(ordinary))
  return () => {
    if (members[name] === ours) members[name] = ordinary
  }
}

function catchingFetch(catcher: Catcher, ordinary: typeof fetch): typeof fetch {
  let last: { url: string; destination: ReturnType<Catcher['destination']> } | undefined
  return function fetch(input, init) {
    const url = urlOf(input)
    if (isOwnCall(catcher))
      return Promise.resolve(catcher.options.upstreamUrl?.(url) ?? url).then((to) =>
        ordinary(moved(input, to), init),
      )
    if (last?.url !== url)
      last = { url, destination: URL.canParse(url) ? catcher.destination(new URL(url)) : undefined }
    const { destination } = last
    if (!destination) return ordinary(input, init)
    if (destination === 'engine') return catcher.options.fetch(input, init)
    // The program's dispatcher is its way to the provider, such as a forward proxy.
    return ordinary(moved(input, destination), { ...init, dispatcher: undefined })
  }
}

function moved(input: FetchInput, url: string | URL): FetchInput {
  return isRequest(input) ? new Request(url, input) : url
}

function isOwnCall({ options }: Catcher): boolean {
  return !options.strict && Boolean(ownCalls()?.getStore())
}

function catchingConnect(catcher: Catcher, scheme: 'http' | 'https', ordinary: Connect): Connect {
  return function (this: unknown, ...args) {
    const options = optionsOf(args)
    const origin = originOf(scheme, options)
    if (options.repriseOwnCall || !catcher.watches(origin) || isOwnCall(catcher))
      return ordinary.apply(this, args)
    const protocols = Array.isArray(options.ALPNProtocols)
      ? (options.ALPNProtocols as unknown[])
      : ['http/1.1']
    const speaksHttp1 = protocols.includes('http/1.1')
    if (!speaksHttp1) return catcher.options.strict ? refused(catcher, origin) : ordinary.apply(this, args)

    const [near, far] = MemorySocket.pair(scheme === 'https')
    const onConnect = args.at(-1)
    if (typeof onConnect === 'function') near.once('connect', onConnect as () => void)
    // A tunnel through a forward proxy, which the client has opened already.
    near.once('close', () => options.socket?.destroy())
    const connection = { catcher, origin, socket: far, connect: () => ordinary.call(this, options) }
    import('./bridge.ts')
      .then((bridge) => bridge.serve(connection))
      .catch((error: unknown) => near.destroy(error as Error))
    return near as unknown as net.Socket
  }
}

/** For a client that speaks only HTTP/2. The engine is asked first, so that the run fails and says why. */
function refused({ options }: Catcher, origin: string): net.Socket {
  const socket = Object.assign(new net.Socket(), { connecting: true })
  const miss = new RepriseError(
    'reprise_miss',
    `reprise is in strict mode and cannot replay HTTP/2 calls to ${origin}.`,
  )
  const fail = (): unknown => socket.destroy(miss)
  options.fetch(origin, { method: 'POST' }).then(fail, fail)
  return socket
}

/** From `(options)` or `(port, host, options)`, each with or without a listener. */
function optionsOf(args: unknown[]): ConnectOptions {
  const [port, host] = args
  const options = args.find((each) => typeof each === 'object') as ConnectOptions | undefined
  if (typeof port === 'object') return options ?? {}
  return { port: port as number, host: typeof host === 'string' ? host : undefined, ...options }
}

function originOf(scheme: string, { host, servername, port, socket }: ConnectOptions): string {
  const name = ((socket ? servername || host : host) ?? 'localhost').toLowerCase()
  // A tunnel's port is not always repeated here.
  const isDefault = port ? Number(port) === (scheme === 'https' ? 443 : 80) : Boolean(socket)
  return `${scheme}://${name.includes(':') ? `[${name}]` : name}${isDefault ? '' : `:${port}`}`
}
