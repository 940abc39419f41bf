// Hands each request that it gets to `cache.fetch`, so that the library can be tested in a process of its own.
import { createServer } from 'node:http'
import { pipeline } from 'node:stream/promises'
import { createReprise } from '../../dist/index.js'

const cache = createReprise()

const server = createServer(async (request, response) => {
  const { url, method, headers } = request
  // The rest of a refused body is read and dropped, so that the sender gets to see the refusal.
  const body = request.iterator({ destroyOnReturn: false })
  const address = url.replace('/openai', 'https://api.openai.com')
  const answer = await cache.fetch(address, { method, headers, body, duplex: 'half' })
  request.resume()
  await pipeline(answer.body, response.writeHead(answer.status, Object.fromEntries(answer.headers)))
})
server.listen(0, '127.0.0.1', () => console.log(`listening on http://127.0.0.1:${server.address().port}`))
process.on('SIGTERM', () => cache.close().then(() => process.exit()))
