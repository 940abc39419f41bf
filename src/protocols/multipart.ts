import { isUtf8 } from 'node:buffer'
import { createHash } from 'node:crypto'
import type { MultipartPart } from '@remix-run/multipart-parser'
import { messageOf, RepriseError } from '../errors.ts'
import type { Headers } from '../key/address.ts'
import { Body } from '../key/body.ts'

let parser: typeof import('@remix-run/multipart-parser') | undefined

/** An upload as a JSON object: a field is its text, a file its description, and a repeated name a list. */
export async function restateUpload(body: Body, headers: Headers): Promise<Body> {
  const type = String(headers['content-type'] ?? '')
  if (!/^multipart\//i.test(type)) return body
  parser ??= await import('@remix-run/multipart-parser')
  const parts = new Map<string, unknown[]>()
  try {
    const boundary = parser.getMultipartBoundary(type)
    if (!boundary) throw new Error('its Content-Type names no boundary')
    // The limit on request bodies already holds.
    const limits = { maxFileSize: Infinity, maxTotalSize: Infinity }
    for (const part of parser.parseMultipart(body.bytes(), { boundary, ...limits })) {
      const name = part.name ?? ''
      parts.set(name, [...(parts.get(name) ?? []), describe(part)])
    }
    if (parts.size === 0) throw new Error('it has no parts')
  } catch (error) {
    const message = `The upload cannot be read: ${messageOf(error)}. Send it whole, as multipart/form-data.`
    throw new RepriseError('reprise_malformed', message)
  }
  const members = [...parts].map(([name, values]) => [name, values.length === 1 ? values[0] : values])
  return Body.from(JSON.stringify(Object.fromEntries(members)))
}

function describe(part: MultipartPart): string | object {
  const { 'content-disposition': disposition, 'content-length': _, ...others } = part.headers
  // The parser takes a backslash for an escape, but browsers and Node send one as it is.
  const headers = disposition?.includes('\\') ? { ...others, disposition } : others
  const { filename, size } = part
  if (filename === undefined && Object.keys(headers).length === 0) {
    const bytes = Buffer.concat(part.content)
    if (isUtf8(bytes)) return bytes.toString()
  }
  const hash = createHash('sha256')
  for (const chunk of part.content) hash.update(chunk)
  return { filename, headers, size, sha256: hash.digest('hex') }
}
