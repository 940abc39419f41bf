// Tokens with the same namespace and rights share one instance. Others share no store, run or log with it.
import type { Step } from '../../engine/call.ts'
import { RepriseError, UsageError } from '../../errors.ts'
import { openInstance } from '../../setup/instance.ts'
import type { Settings } from '../../setup/settings.ts'
import { BUILT_IN_UPSTREAMS } from '../../upstream/providers.ts'
import { isLoopback } from '../guard.ts'
import { Site } from '../site.ts'
import { type Grant, readGrants, type TokenFlags } from './grants.ts'
import type { Caller, Tenants } from './service.ts'
import { Tokens } from './tokens.ts'

export async function openTenants(
  settings: Settings & { steps: Step[] },
  flags: TokenFlags,
): Promise<Tenants> {
  const grants = await readGrants(flags)
  // A prompt that quotes a token is then stored and logged without it.
  const credentials = [...settings.credentials, ...grants.map(({ token }) => token)]
  const steps = [keepOffThisMachine(settings), ...settings.steps]
  const sites = new Map<string, Site>()
  const siteFor = async ({ namespace = settings.namespace, readOnly = false }: Grant): Promise<Site> => {
    const name = `${namespace ?? ''} ${readOnly}`
    const known = sites.get(name)
    if (known) return known
    const instance = await openInstance({ ...settings, credentials, steps, namespace, readOnly })
    const { root } = instance.engine
    // The admin switches the mode on one site, and it holds for all.
    const onSwitch = (): void => sites.forEach(({ run }) => run.setMode(root.mode))
    const site = new Site(instance, root, { onSwitch })
    sites.set(name, site)
    return site
  }
  const callers: [string, Caller][] = []
  for (const grant of grants) callers.push([grant.token, grant.admin ? 'admin' : await siteFor(grant)])
  if (sites.size > 1 && settings.report) {
    throw new UsageError(
      '--report is for one namespace and one kind of token. Use the metrics, or `reprise runs`.',
    )
  }
  checkApart([...sites.values()])
  const tokens = new Tokens(callers)
  return {
    sites: [...sites.values()] as Tenants['sites'],
    authenticate: (request) => tokens.authenticate(request),
  }
}

/** Some built-in routes lead to the proxy's own ports, where anything may listen that was not meant for its clients. */
function keepOffThisMachine({ upstream = {} }: Settings): Step {
  const closed = new Map(
    Object.entries(BUILT_IN_UPSTREAMS).filter(
      ([name, address]) => isLoopback(new URL(address).hostname) && !upstream[name],
    ),
  )
  return (call, next) => {
    const name = call.route?.name ?? ''
    if (!closed.has(name)) return next(call)
    const remedy = `To open it, start reprise with --upstream ${name}=${closed.get(name)}.`
    const message = `The route "${name}" leads to the proxy's own machine, so a token does not open it. ${remedy}`
    throw new RepriseError('reprise_forbidden', message, 403)
  }
}

/** A MAS manifest names its cache files itself, whatever the namespace. */
function checkApart(sites: Site[]): void {
  const owners = new Map<string, string | undefined>()
  for (const { instance } of sites) {
    const { namespace } = instance.settings
    for (const { location } of instance.reporter.log.summary.caches) {
      if (owners.has(location) && owners.get(location) !== namespace)
        throw new UsageError(`Several namespaces would share ${location}. Start one proxy for each.`)
      owners.set(location, namespace)
    }
  }
}
