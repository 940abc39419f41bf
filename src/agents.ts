import http from 'node:http'
import https from 'node:https'
import { getProxyForUrl } from 'proxy-from-env'

// Idle connections close before most servers would close them under a new request.
const POOL = { keepAlive: true, timeout: 4000 }

const agents = new Map<string, http.Agent>()

/** Honours HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY. */
export async function agentFor(url: URL): Promise<http.Agent> {
  const proxy = proxyFor(url)
  const name = `${url.protocol}${proxy}`
  const agent = agents.get(name) ?? (await makeAgent(url.protocol === 'https:', proxy))
  agents.set(name, agent)
  return agent
}

export function proxyFor(url: URL): string {
  const proxy = getProxyForUrl(url.origin)
  if (!proxy) return ''
  // As in curl, a domain in NO_PROXY covers its subdomains.
  const labels = url.host.split('.')
  const domains = labels.map((_, i) => labels.slice(i).join('.')).filter((domain) => /^[a-z]/i.test(domain))
  return domains.every((domain) => getProxyForUrl(`${url.protocol}//${domain}`)) ? proxy : ''
}

async function makeAgent(secure: boolean, proxy: string): Promise<http.Agent> {
  if (!proxy) return secure ? new https.Agent(POOL) : new http.Agent(POOL)
  if (!URL.canParse(proxy)) throw new Error('the proxy variable does not hold a URL')
  if (secure) return new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, POOL)
  return new (await import('http-proxy-agent')).HttpProxyAgent(proxy, POOL)
}
