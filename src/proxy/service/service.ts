// What `serve` adds in front of its sites: tokens, health, metrics and the bound on memory.
import type { IncomingMessage, ServerResponse } from 'node:http'
import { RepriseError } from '../../errors.ts'
import { answerError } from '../exchange.ts'
import type { Handler } from '../server.ts'
import type { Site } from '../site.ts'
import type { Admission } from './admission.ts'
import { CallCounts, countUp } from './call-counts.ts'
import type { JsonLog } from './json-log.ts'

export type Caller = Site | 'admin'

export interface Tenants {
  sites: [Site, ...Site[]]
  /** Throws for a stranger. Without it, whoever reaches the port may do everything. */
  authenticate?: (request: IncomingMessage) => Caller
}

const STORE_CHECK_MS = 1000
const RUN_ROUTES = /^\/_reprise\/runs(?:\/|$)/

export class Service implements Handler {
  readonly checksTokens: boolean
  readonly admission: Admission
  readonly counts: Map<Site, CallCounts>
  /** Requests that never reached a site, by error code. */
  readonly refusals = new Map<string, number>()
  private readonly tenants: Tenants
  private readonly log: JsonLog | undefined
  private metrics: Promise<(response: ServerResponse) => Promise<void>> | undefined
  private storeCheck: Promise<boolean> | undefined

  constructor(tenants: Tenants, admission: Admission, log?: JsonLog) {
    const { sites, authenticate } = tenants
    this.tenants = tenants
    this.log = log
    this.checksTokens = authenticate !== undefined
    this.admission = admission
    this.counts = new Map(sites.map((site) => [site, new CallCounts(site.instance.engine)]))
    for (const { instance } of sites) log?.follow(instance)
  }

  handle(request: IncomingMessage, response: ServerResponse): void {
    const refuse = (error: RepriseError): void => {
      countUp(this.refusals, error.code)
      this.log?.refused(request, error)
      answerError(request, response, error)
    }
    const attempt = (work: () => void): void => {
      try {
        work()
      } catch (error) {
        refuse(error as RepriseError)
      }
    }
    attempt(() => {
      const site = (request.url as string).startsWith('/_reprise/')
        ? this.control(request, response)
        : this.siteForCall(request)
      if (site)
        this.admission.admit(request, response, () => attempt(() => site.handle(request, response)), refuse)
    })
  }

  /** Asked at most once a second, since anybody may ask for readiness. */
  isStoreUp(): Promise<boolean> {
    return (this.storeCheck ??= this.tenants.sites[0].instance.recordings
      .entry('0'.repeat(64))
      .then(
        () => true,
        () => false,
      )
      .finally(() => setTimeout(() => (this.storeCheck = undefined), STORE_CHECK_MS).unref()))
  }

  private siteForCall(request: IncomingMessage): Site {
    const caller = this.tenants.authenticate?.(request) ?? this.tenants.sites[0]
    if (caller !== 'admin') return caller
    throw forbidden('The admin token makes no calls and opens no runs. Use a token for clients.')
  }

  /** Answers what concerns the whole service, which never waits for room. Otherwise gives the site that does. */
  private control(request: IncomingMessage, response: ServerResponse): Site | undefined {
    const { pathname } = new URL(request.url as string, 'http://localhost')
    const { sites, authenticate } = this.tenants
    if (RUN_ROUTES.test(pathname)) return this.siteForCall(request)
    if (pathname === '/_reprise/health') answerJson(response, 200, { status: 'ok' })
    else if (pathname === '/_reprise/ready') void this.answerReadiness(response)
    else if (authenticate && authenticate(request) !== 'admin') throw forbidden('This needs the admin token.')
    else if (pathname === '/_reprise/metrics') void this.answerMetrics(response)
    else if (pathname === '/_reprise/mode') sites[0].handle(request, response)
    else throw new RepriseError('reprise_unknown_route', 'There is no such control route.', 404)
    return undefined
  }

  /** Other modes go on without the store. Calling them unready would turn its outage into everybody's. */
  private async answerReadiness(response: ServerResponse): Promise<void> {
    const isUp = await this.isStoreUp()
    const isReady = isUp || this.tenants.sites[0].run.mode !== 'strict'
    answerJson(response, isReady ? 200 : 503, { ready: isReady, store: isUp ? 'up' : 'down' })
  }

  private async answerMetrics(response: ServerResponse): Promise<void> {
    this.metrics ??= import('./metrics.ts').then(({ metricsOf }) => metricsOf(this))
    await (await this.metrics)(response)
  }
}

function answerJson(response: ServerResponse, status: number, value: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value))
}

function forbidden(message: string): RepriseError {
  return new RepriseError('reprise_forbidden', message, 403)
}
