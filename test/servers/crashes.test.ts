import { beforeAll, describe } from 'vitest'
import { killRecorders } from '../crashes/recording.ts'
import { DIRECTORY, type Ground } from '../crashes/support.ts'
import { killCopies, killPrunes } from '../crashes/upkeep.ts'
import { startSeaweed, startValkey } from './servers.ts'

describe.each([
  ['Valkey', startValkey],
  ['S3', startSeaweed],
])('%s', (title, startServer) => {
  let server: Awaited<ReturnType<typeof startServer>>
  beforeAll(async () => {
    server = await startServer()
  })
  const ground: Ground = {
    title,
    newPlace: () => server.newPlace(),
    watched: () => ({ DIE_PORT: `${server.port}` }),
    letClaimsExpire: (place) => server.dropClaims(place),
  }
  killRecorders(ground)
  killPrunes(ground)
  killCopies(DIRECTORY, ground)
})
