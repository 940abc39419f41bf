import { promisify } from 'node:util'
import { codeOf, RepriseError } from '../errors.ts'
import { splitRequest } from '../key/address.ts'
import { Body } from '../key/body.ts'
import { RequestReader } from '../key/reader.ts'
import { type Address, fieldText, type KeyedRequest } from '../key/request.ts'
import type { Tokenizer } from '../key/tokens.ts'
import type { Protocol } from '../protocols/protocol.ts'
import type { Lookup } from '../recordings/recordings.ts'
import type { Call } from './call.ts'
import { tooLarge } from './refusals.ts'

export interface Keyed extends Lookup {
  tokenizer: Tokenizer
}

const reader = new RequestReader()

/** Undefined for a body that is compressed in a way that we cannot undo. */
export async function keyCall(call: Call, protocol: Protocol, maxBody: number): Promise<Keyed | undefined> {
  const { headers, run } = call
  const encoding = headers['content-encoding']
  let body = encoding ? await decompress(call.body, String(encoding), maxBody) : call.body
  if (!body) return undefined
  if (protocol.restate) body = await protocol.restate(body, headers)
  const sample = (headers['x-reprise-sample'] as string | undefined) || run.sample
  const { address, credentials } = splitRequest(call.method, call.url, headers, sample)
  const keyed = read(address, body, protocol, run.tokenizer(credentials))
  // A credential in the body may stand in the prompt too.
  const { secrets } = keyed.request
  return secrets.length === 0
    ? keyed
    : read(address, body, protocol, run.tokenizer([...credentials, ...secrets]))
}

function read(address: Address, body: Body, protocol: Protocol, tokenizer: Tokenizer): Keyed {
  const { method, sample } = address
  const headers = { ...address.headers }
  for (const name in headers) headers[name] = tokenizer.withoutCredentials(headers[name] as string)
  const destination = tokenizer.withoutCredentials(address.destination)
  const safe = { method, destination, headers, sample: sample && tokenizer.withoutCredentials(sample) }
  return {
    request: reader.read(safe, body, protocol.request, tokenizer),
    protocol: protocol.name,
    body,
    tokenizer,
  }
}

export function modelOf(protocol: Protocol, request: KeyedRequest): string | undefined {
  const text = fieldText(request, 'model')
  return protocol.modelOf?.(request) ?? (text?.startsWith('"') ? (JSON.parse(text) as string) : undefined)
}

async function decompress(body: Body, header: string, maxBody: number): Promise<Body | undefined> {
  const encoding = header.trim().toLowerCase()
  if (encoding === 'identity') return body
  if (!/^(?:(?:x-)?gzip|deflate|br)$/.test(encoding)) return undefined
  const zlib = await import('node:zlib')
  const decode = encoding === 'br' ? promisify(zlib.brotliDecompress) : promisify(zlib.unzip)
  try {
    return Body.from(await decode(body.bytes(), { maxOutputLength: maxBody }))
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(maxBody)
    const message = `The request body is not valid ${encoding}. Send it whole, or without Content-Encoding.`
    throw new RepriseError('reprise_malformed', message)
  }
}
