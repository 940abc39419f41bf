// Signed requests to one bucket, configured by the usual AWS variables.
import http from 'node:http'
import https from 'node:https'
import aws4 from 'aws4'
import { agentFor } from '../agents.ts'
import { messageOf, UsageError } from '../errors.ts'
import { sha256 } from '../key/digest.ts'
import { Hiccup } from './backend.ts'

export interface S3Request {
  method: 'GET' | 'HEAD' | 'PUT' | 'DELETE'
  /** An object's key, or a query on the bucket. */
  path: string
  headers?: Record<string, string>
  body?: Uint8Array
  /** The statuses that are answers, beside success. */
  expect?: number[]
  /** What `bytesReceived` and `abandon` know it by. */
  name?: string
}

export interface S3Reply {
  status: number
  headers: http.IncomingHttpHeaders
  body: Buffer
}

const REMEDIES: Record<string, string> = {
  AccessDenied:
    'Reading needs s3:GetObject and s3:ListBucket; recording also s3:PutObject and s3:DeleteObject',
  AuthorizationHeaderMalformed: "Set AWS_REGION to the bucket's region",
  ExpiredToken: 'Renew the credentials, and start reprise again',
  InvalidAccessKeyId: 'Check AWS_ACCESS_KEY_ID',
  NoSuchBucket: 'Create the bucket first',
  NotImplemented: 'The server must support conditional writes',
  PermanentRedirect: "Set AWS_REGION to the bucket's region",
  SignatureDoesNotMatch: 'Check AWS_SECRET_ACCESS_KEY',
}
const PASSING_CODES = new Set(['ConditionalRequestConflict', 'RequestTimeout', 'RequestTimeTooSkewed'])

export class S3Client {
  private readonly base: URL
  private readonly region: string
  private readonly credentials: aws4.Credentials
  private agent: http.Agent | undefined
  private readonly open = new Map<http.ClientRequest, string | undefined>()
  /** The server's time less `performance.now()`. A run or a test may have moved `Date`. */
  private clockOffset = performance.timeOrigin

  constructor(bucket: string) {
    const accessKeyId = variable('AWS_ACCESS_KEY_ID')
    const secretAccessKey = variable('AWS_SECRET_ACCESS_KEY')
    if (!accessKeyId || !secretAccessKey) {
      const remedy = '`aws configure export-credentials --format env` prints those of a profile.'
      throw new UsageError(`An s3:// cache needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. ${remedy}`)
    }
    this.credentials = { accessKeyId, secretAccessKey, sessionToken: variable('AWS_SESSION_TOKEN') }
    this.region = variable('AWS_REGION') ?? variable('AWS_DEFAULT_REGION') ?? 'us-east-1'
    const endpoint = variable('AWS_ENDPOINT_URL_S3') ?? variable('AWS_ENDPOINT_URL')
    this.base = new URL(bucketUrl(bucket, this.region, endpoint))
  }

  async send(request: S3Request): Promise<S3Reply> {
    const reply = await this.exchange(request).catch((error: unknown) => {
      throw new Hiccup(messageOf(error))
    })
    const { status, headers, body } = reply
    if (headers.date) this.clockOffset = Date.parse(headers.date) - performance.now() || this.clockOffset
    if (status < 300) return reply
    // Only the code is passed on: the rest of an error can quote the credentials.
    const code = /<Code>(\w+)</.exec(body.toString())?.[1] ?? ''
    if (request.expect?.includes(status) && code !== 'NoSuchBucket') return reply
    const message = `S3 answered ${status} ${code}`.trim() + (REMEDIES[code] ? `. ${REMEDIES[code]}` : '')
    const isPassing = (status >= 500 && status !== 501) || status === 429 || PASSING_CODES.has(code)
    throw isPassing ? new Hiccup(message) : new Error(message)
  }

  requestsFor(name: string): http.ClientRequest[] {
    return [...this.open].flatMap(([request, its]) => ((its ?? name) === name ? [request] : []))
  }

  close(): void {
    for (const request of this.open.keys()) request.destroy()
  }

  private async exchange({ method, path, headers, body, name }: S3Request): Promise<S3Reply> {
    const { base, region } = this
    this.agent ??= await agentFor(base)
    const now = new Date(this.clockOffset + performance.now())
    const ours = {
      // Given the body, the signer would call it a form.
      'x-amz-content-sha256': sha256(body ?? ''),
      'x-amz-date': now.toISOString().replace(/[:-]|\.\d+/g, ''),
    }
    const unsigned = { service: 's3', region, host: base.host, method, path: base.pathname + path }
    const signed = aws4.sign({ ...unsigned, headers: { ...headers, ...ours } }, this.credentials)
    const options = { method, path: signed.path, headers: signed.headers, agent: this.agent }
    return new Promise((resolve, reject) => {
      const request = (base.protocol === 'https:' ? https : http).request(base, options, (response) => {
        const chunks: Buffer[] = []
        response.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject)
        response.on('end', () => {
          resolve({
            status: response.statusCode as number,
            headers: response.headers,
            body: Buffer.concat(chunks),
          })
        })
      })
      this.open.set(request, name)
      request.on('error', reject).on('close', () => this.open.delete(request))
      request.end(body)
    })
  }
}

function bucketUrl(bucket: string, region: string, endpoint: string | undefined): string {
  if (endpoint) {
    const url = URL.parse(endpoint)
    if (url?.protocol !== 'http:' && url?.protocol !== 'https:')
      throw new UsageError('AWS_ENDPOINT_URL must start with http:// or https://.')
    return `${url.origin}${url.pathname.replace(/\/+$/, '')}/${bucket}/`
  }
  if (!/^[a-z0-9-]+$/.test(region)) throw new UsageError('AWS_REGION must be a region, such as eu-west-1.')
  const host = `s3.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`
  // Amazon's certificate covers only one label.
  return /^[a-z0-9-]+$/.test(bucket) ? `https://${bucket}.${host}/` : `https://${host}/${bucket}/`
}

function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined
}
