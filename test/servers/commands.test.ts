import { beforeAll, describe } from 'vitest'
import { commandsContract } from '../commands/every-store.ts'
import { startCluster, startSeaweed, startValkey } from './servers.ts'

describe.each([
  ['Valkey', startValkey],
  ['a Valkey cluster', startCluster],
  ['S3', startSeaweed],
])('%s', (_, startServer) => {
  let server: { newPlace(): string }
  beforeAll(async () => {
    server = await startServer()
  })
  commandsContract(() => server.newPlace())
})
