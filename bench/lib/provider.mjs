import { fromRoot, startNode } from './processes.mjs'

/** The stand-in provider, in a process of its own so that it takes no time from the driver. */
export async function startProvider() {
  const server = startNode([fromRoot('bench/processes/provider.mjs')], { ipc: true })
  const { port } = await server.next()
  return {
    url: `http://127.0.0.1:${port}`,
    /** Replaces the script and resets the count. Each call is answered once; anything else is refused. */
    expect: (calls) =>
      server.ask({ script: calls.map(({ id, body, answer }) => [id, { size: body.length, ...answer }]) }),
    /** How many requests came since `expect`. */
    received: async () => (await server.ask({})).received,
    stop: () => server.stop(),
  }
}
