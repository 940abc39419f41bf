// Tokens with the same namespace and rights share one instance. Others share no store, run or log with it.
import { UsageError } from '../../errors.ts'
import { openInstance } from '../../setup/instance.ts'
import type { Settings } from '../../setup/settings.ts'
import { Site } from '../site.ts'
import { type Grant, readGrants, type TokenFlags } from './grants.ts'
import type { Caller, Tenants } from './service.ts'
import { Tokens } from './tokens.ts'

export async function openTenants(settings: Settings, flags: TokenFlags): Promise<Tenants> {
  const grants = await readGrants(flags)
  // A prompt that quotes a token is then stored and logged without it.
  const credentials = [...settings.credentials, ...grants.map(({ token }) => token)]
  const sites = new Map<string, Site>()
  const siteFor = async ({ namespace = settings.namespace, readOnly = false }: Grant): Promise<Site> => {
    const name = `${namespace ?? ''} ${readOnly}`
    const site =
      sites.get(name) ?? new Site(await openInstance({ ...settings, credentials, namespace, readOnly }))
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
