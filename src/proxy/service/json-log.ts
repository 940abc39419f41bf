// One line of JSON for each event, on standard output. No line holds a prompt, an answer, a header or a query.
import type { IncomingMessage } from 'node:http'
import type { CallReport } from '../../engine/outcome.ts'
import type { RepriseError } from '../../errors.ts'
import type { Instance } from '../../setup/instance.ts'
import { reasonOf, usageOf } from './call-counts.ts'

export class JsonLog {
  private pending = ''

  follow({ engine, settings }: Instance): void {
    engine.observe({ call: (report) => this.call(report, settings.namespace) })
  }

  refused({ socket }: IncomingMessage, { code, status }: RepriseError): void {
    this.write('warn', 'refused', { error: code, status, client: socket.remoteAddress })
  }

  /** The lines of one turn of the event loop go out in one write. */
  write(level: 'info' | 'warn', event: string, fields?: object): void {
    if (!this.pending) setImmediate(() => this.flush())
    this.pending += `${JSON.stringify({ time: new Date().toISOString(), level, event, ...fields })}\n`
  }

  private flush(): void {
    process.stdout.write(this.pending)
    this.pending = ''
  }

  private call(report: CallReport, namespace: string | undefined): void {
    const { run, mode, protocol, model, request, outcome, error, startedAt } = report
    const live = 'live' in outcome ? outcome.live : undefined
    const [reason, notStored] = [reasonOf(outcome), live?.notStored?.why]
    this.write(reason === 'store-failed' || notStored === 'store-failed' ? 'warn' : 'info', 'call', {
      namespace,
      run: run.parent && run.id,
      mode,
      protocol,
      model: model?.slice(0, 100),
      key: request?.key,
      outcome: outcome.kind,
      reason,
      providerStatus: live?.status,
      notStored,
      error,
      ms: Date.now() - startedAt,
      usage: usageOf(outcome),
    })
  }
}
