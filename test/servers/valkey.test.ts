import { readFileSync } from 'node:fs'
import tls from 'node:tls'
import { beforeAll, describe, vi } from 'vitest'
import { storeContract } from '../stores/contract.ts'
import { startCluster, startTlsValkey, startValkey } from './servers.ts'
import { sharedCache } from './shared-cache.ts'

/** Children trust the certificate as a user's process would. This one has started already, so it is told. */
async function startTrustedValkey() {
  const server = await startTlsValkey()
  process.env.NODE_EXTRA_CA_CERTS = server.certificate
  const { createSecureContext } = tls
  const ca = readFileSync(server.certificate)
  vi.spyOn(tls, 'createSecureContext').mockImplementation((options) =>
    createSecureContext({ ...options, ca }),
  )
  return server
}

describe.each([
  ['Valkey', startValkey],
  ['Valkey over TLS', startTrustedValkey],
  ['a Valkey cluster', startCluster],
])('%s', (_, startServer) => {
  let server: { newPlace(): string }
  beforeAll(async () => {
    server = await startServer()
  })
  storeContract(() => server.newPlace())
  sharedCache(() => server.newPlace(), { proxies: 3, requests: 300 })
})
