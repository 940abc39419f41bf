// Every account on a machine can reach a loopback port, so a run's proxy answers only below a path that none can guess.
import { randomBytes } from 'node:crypto'
import { RepriseError } from '../errors.ts'
import type { Handler } from '../proxy/server.ts'
import { below } from '../setup/outer-run.ts'

export function mintPrivatePath(): string {
  return `/${randomBytes(12).toString('hex')}`
}

export function servedAt(path: string, site: Handler): Handler {
  return {
    handle(request, response) {
      const rest = below(path, request.url as string)
      if (rest === undefined) {
        const message = "This is a run's private proxy. Use the whole address in REPRISE_URL."
        throw new RepriseError('reprise_forbidden', message, 403)
      }
      request.url = rest
      site.handle(request, response)
    },
  }
}
