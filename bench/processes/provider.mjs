// Answers each scripted call at once, and never twice. A call is known by its x-request-id, which no cache keys on.
import { createServer } from 'node:http'

let script = new Map()
let received = 0

const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  received++
  const id = request.headers['x-request-id']
  const answer = script.get(id)
  script.delete(id)
  let size = 0
  request.on('data', (chunk) => {
    size += chunk.length
  })
  request.on('end', () => {
    if (answer?.size !== size) {
      response.writeHead(409).end(answer ? 'The request was altered.' : 'The provider expected no such call.')
      return
    }
    response.setHeader('content-type', answer.type)
    const last = answer.chunks.pop()
    for (const chunk of answer.chunks) response.write(chunk)
    response.end(last)
  })
})

process.on('message', (message) => {
  if (message.script) {
    script = new Map(message.script)
    received = 0
  }
  process.send({ received })
})
process.on('disconnect', () => process.exit())
server.listen(0, '127.0.0.1', () => process.send({ port: server.address().port }))
