import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'

/** Just enough of S3, in memory, to count one proxy's requests and bytes. It says nothing of S3's own speed. */
export async function startBucket() {
  const objects = new Map()
  let commands = 0
  const server = createServer(async (request, response) => {
    const { method, url } = request
    const body = await buffer(request)
    commands++
    if (url.includes('?list-type')) return response.end('<ListBucketResult/>')
    if (request.headers['if-none-match'] && objects.has(url)) response.statusCode = 412
    else if (method === 'PUT') objects.set(url, body)
    else if (!objects.has(url)) response.statusCode = 404
    if (method === 'DELETE') objects.delete(url)
    return response.setHeader('etag', '"1"').end(method === 'GET' ? objects.get(url) : undefined)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const endpoint = `http://127.0.0.1:${server.address().port}`
  return {
    url: 's3://bench',
    env: { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: 'bench', AWS_SECRET_ACCESS_KEY: 'bench' },
    clear: () => objects.clear(),
    totals: () => ({ commands, bytes: [...objects.values()].reduce((sum, { length }) => sum + length, 0) }),
    stop: () => once(server.close(), 'close'),
  }
}
