import { framingOf, parseEvent, splitEvents } from '../../src/protocols/events.ts'
import { protocolFor } from '../../src/protocols/index.ts'
import { read } from '../key/support.ts'
import type { Call } from '../support/index.ts'
import { bytesOf, type Sample } from './samples.ts'

export function protocolOf({ path }: Pick<Call, 'path'>) {
  return protocolFor('POST', path.split('?')[0]!)!
}

export function keyed(call: Call, values = {}) {
  return read(call.body, { protocol: protocolOf(call), values })
}

export function parsed({ headers, body }: Sample['reply']) {
  const contentType = headers['content-type']!
  const framing = framingOf(contentType)
  const events = splitEvents(bytesOf(body).toString(), framing).map((event) => parseEvent(event, framing))
  return { framing, contentType, events }
}
