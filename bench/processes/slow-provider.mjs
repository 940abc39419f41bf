// Streams the scripted answers side by side: none gets past its first event until all have begun.
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'

process.once('message', ({ answers, pauseMs }) => {
  const script = new Map(answers)
  let begin
  const allBegun = new Promise((resolve) => {
    begin = resolve
  })
  const server = createServer(async (request, response) => {
    const id = request.headers['x-request-id']
    const { type, chunks } = script.get(id)
    script.delete(id)
    request.resume()
    response.setHeader('content-type', type).write(chunks[0])
    if (script.size === 0) begin()
    await allBegun
    for (const chunk of chunks.slice(1)) {
      await sleep(pauseMs)
      response.write(chunk)
    }
    response.end()
  })
  server.listen(0, '127.0.0.1', script.size, () => process.send({ port: server.address().port }))
})
process.on('disconnect', () => process.exit())
