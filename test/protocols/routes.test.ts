// Addresses are only worked out here; nothing is sent.
import { expect, test } from 'vitest'
import { listedOrigin } from '../../src/upstream/providers.ts'
import { Routes } from '../../src/upstream/routes.ts'

const vertexPath = (location: string) =>
  `/v1/projects/p/locations/${location}/publishers/google/models/m:generateContent`

test.each([
  ['global', 'https://aiplatform.googleapis.com'],
  ['europe-west12', 'https://europe-west12-aiplatform.googleapis.com'],
  ['eu', 'https://aiplatform.eu.rep.googleapis.com'],
  ['elsewhere.test%2Fus-east5', 'https://aiplatform.googleapis.com'],
])('Vertex AI in the location %s is at %s', (location, origin) => {
  const path = vertexPath(location)
  expect(new Routes({}).resolve(`/vertex${path}`).url).toBe(origin + path)
  expect(listedOrigin(origin)).toBe('https://aiplatform.googleapis.com')
})

test('an upstream that the user gave serves every location', () => {
  const path = vertexPath('us-east5')
  expect(new Routes({ vertex: 'http://127.0.0.1:9' }).resolve(`/vertex${path}`).url).toBe(
    `http://127.0.0.1:9${path}`,
  )
})

test('clients that differ on whether the base URL holds /v1 have one destination', () => {
  const routes = new Routes({ anthropic: 'http://127.0.0.1:9', gateway: 'http://127.0.0.1:9/v1' })
  for (const path of [
    '/anthropic/messages',
    '/anthropic/v1/messages',
    '/gateway/messages',
    '/gateway/v1/messages',
  ]) {
    expect(routes.resolve(path).url).toBe('http://127.0.0.1:9/v1/messages')
  }
})
