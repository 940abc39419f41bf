// A request as bytes. The host sends the same frozen message objects at every step, so each is serialised
// once. It builds the tools and the system prompt anew each time, so their identity says nothing.
import { Body } from '../key/body.ts'
import type { StreamMessage, StreamRequest } from './host.ts'

export const ADDRESS = { method: 'POST', url: 'dsh://llm/stream', path: '/stream' }

const END = Buffer.from(']}')
/** Each with a leading comma. */
const serialised = new WeakMap<StreamMessage, Buffer>()
let latest: { system: string | undefined; bytes: Buffer } | undefined

export function bodyOf(request: StreamRequest, adapterSettings?: object): Body {
  const { signal: _signal, sessionId: _sessionId, system, messages, ...members } = request
  const head = Buffer.from(
    JSON.stringify({ ...members, adapterSettings, messages: [] }).slice(1, -END.length),
  )
  const history = messages.map((message, i) => (i === 0 ? bytesOf(message).subarray(1) : bytesOf(message)))
  return new Body([openingOf(system), head, ...history, END])
}

function openingOf(system: string | undefined): Buffer {
  if (!latest || latest.system !== system) {
    latest = {
      system,
      bytes: Buffer.from(system === undefined ? '{' : `{"system":${JSON.stringify(system)},`),
    }
  }
  return latest.bytes
}

function bytesOf(message: StreamMessage): Buffer {
  let bytes = serialised.get(message)
  if (bytes) return bytes
  bytes = Buffer.from(`,${JSON.stringify(message)}`)
  if (isDeeplyFrozen(message)) serialised.set(message, bytes)
  return bytes
}

function isDeeplyFrozen(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return true
  return Object.isFrozen(value) && Object.values(value).every(isDeeplyFrozen)
}
