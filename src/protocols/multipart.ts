import { isUtf8 } from 'node:buffer'
import { createHash } from 'node:crypto'
import type { MultipartPart } from '@remix-run/multipart-parser'
import { messageOf, RepriseError } from '../errors.ts'
import type { Headers } from '../key/address.ts'
import { Body } from '../key/body.ts'

/** The spellings that clients use, of which the parser loses nothing. A dot matches no kind of line end. */
const PLAIN_TYPE = /^multipart\/form-data(?:; ?charset=utf-8|; ?boundary=(?:[^\s";]+|"[^"]+"))+$/i
const PLAIN_DISPOSITION = [
  /^form-data; ?name="(?:(?!["\\]).)+"(?:; ?filename="(?:(?!").|\\")*")?$/,
  // .NET's.
  /^form-data; name=[\w.-]+(?:; filename=([\w.-]+)(?:; filename\*=utf-8''\1)?)?$/,
]
const PLAIN_HEADER = /^content-(disposition|type|length|transfer-encoding): ?(.+)$/i

let parser: typeof import('@remix-run/multipart-parser') | undefined

/** An upload as a JSON object: a field is its text, a file its description, and a repeated name a list. */
export async function restateUpload(body: Body, headers: Headers): Promise<Body> {
  const type = String(headers['content-type'] ?? '')
  if (!/^multipart\//i.test(type)) return body
  parser ??= await import('@remix-run/multipart-parser')
  const members = new Map<string, unknown[]>()
  const add = (name: string, value: unknown): unknown =>
    members.get(name)?.push(value) ?? members.set(name, [value])
  try {
    const boundary = parser.getMultipartBoundary(type)
    if (!boundary) throw new Error('its Content-Type names no boundary')
    const bytes = body.bytes()
    // The limit on request bodies already holds.
    const parts = [
      ...parser.parseMultipart(bytes, { boundary, maxFileSize: Infinity, maxTotalSize: Infinity }),
    ]
    if (parts.length === 0) throw new Error('it has no parts')
    for (const part of parts) add(part.name ?? '', describe(part))
    // The parser passes over what it does not understand, but a provider may not.
    if (!PLAIN_TYPE.test(type) || !isPlain(bytes, boundary, parts))
      add('', { type: type.replace(boundary, ''), sha256: digestWithout(boundary, bytes) })
  } catch (error) {
    const message = `The upload cannot be read: ${messageOf(error)}. Send it whole, as multipart/form-data.`
    throw new RepriseError('reprise_malformed', message)
  }
  const restated = [...members].map(([name, values]) => [name, values.length === 1 ? values[0] : values])
  return Body.from(JSON.stringify(Object.fromEntries(restated)))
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

/** Whether the body holds nothing but its parts' contents, boundaries and plain headers. */
function isPlain(bytes: Buffer, boundary: string, parts: MultipartPart[]): boolean {
  let at = 0
  for (const { size } of parts) {
    const end = bytes.indexOf('\r\n\r\n', at)
    const [delimiter, ...lines] = bytes.toString('utf8', at, end).split('\r\n')
    if (delimiter !== `--${boundary}` || !arePlainHeaders(lines, size)) return false
    at = end + '\r\n\r\n'.length + size + '\r\n'.length
  }
  return bytes.toString('latin1', at).trimEnd() === `--${boundary}--`
}

function arePlainHeaders(lines: string[], size: number): boolean {
  const headers = new Map<string, string>()
  for (const line of lines) {
    const [, name, value] = PLAIN_HEADER.exec(line) ?? []
    if (name && value && value === value.trim()) headers.set(name.toLowerCase(), value)
  }
  return (
    headers.size === lines.length &&
    PLAIN_DISPOSITION.some((form) => form.test(headers.get('disposition') ?? '')) &&
    Number(headers.get('length') ?? size) === size
  )
}

function digestWithout(boundary: string, bytes: Buffer): string {
  const hash = createHash('sha256')
  for (let at = 0; at <= bytes.length; ) {
    const found = bytes.indexOf(`--${boundary}`, at)
    const end = found < 0 ? bytes.length : found
    hash.update(`${end - at} `).update(bytes.subarray(at, end))
    at = end + `--${boundary}`.length
  }
  return hash.digest('hex')
}
