// Makes the calls on standard input through one door, and prints the answers. Options come from REPRISE_* variables.
import { json } from 'node:stream/consumers'

const { door, calls } = await json(process.stdin)
const { REPRISE_URL, REPRISE_CACHE, PROXY_URL, PROVIDER_URL } = process.env
const upstreamOf = (path) => PROVIDER_URL + path.replace(/^\/\w+/, '')

async function inTurn(ask) {
  const answers = []
  for (const call of calls) answers.push(await ask(call))
  return answers
}

function overHttp(send, addressOf) {
  return inTurn(async ({ method, path, headers, text, base64 }) => {
    const body = base64 ? Buffer.from(base64, 'base64') : text
    const response = await send(addressOf(path), { method, headers, body })
    const bytes = Buffer.from(await response.arrayBuffer())
    const isText = Buffer.from(bytes.toString()).equals(bytes)
    return {
      status: response.status,
      key: response.headers.get('x-reprise-key'),
      contentType: response.headers.get('content-type'),
      ...(isText ? { text: bytes.toString() } : { base64: bytes.toString('base64') }),
    }
  })
}

async function inLibrary(work) {
  const cache = (await import('llm-reprise')).createReprise()
  const { value } = await cache.run(() => work(cache))
  await cache.close()
  return value
}

/** `live` is what the tool or the adapter gives. Only a recording has it. */
const DOORS = {
  proxy: () => overHttp(fetch, (path) => PROXY_URL + path),
  run: () => overHttp(fetch, (path) => REPRISE_URL + path),
  register: () => overHttp(fetch, upstreamOf),
  fetch: () => inLibrary((cache) => overHttp(cache.fetch, upstreamOf)),
  tool: () => inLibrary((cache) => inTurn(({ name, args, live }) => cache.tool(name, () => live)(...args))),
  async dsh() {
    let listener, close
    const host = {
      on: (_, given) => (listener = given),
      effect: (start) => (close = start()),
      provide() {},
      get() {},
      registry: new Map(),
    }
    await (await import('llm-reprise/dsh')).apply(host, { root: REPRISE_CACHE, usage: 'recorded' })
    const answers = await inTurn(async ({ request, live }) => {
      const chunks = []
      const adapter = async function* () {
        yield* live
      }
      for await (const chunk of listener(request, adapter)) chunks.push(chunk)
      return chunks
    })
    await close()
    return answers
  },
}

console.log(JSON.stringify(await DOORS[door]()))
