// The least a replaying server can do on node:http: SHA-256 of the body, answers preloaded in a Map.
// Usage: floor.mjs PORT FILE [UPSTREAM]. Given an upstream it records, appending each answer to FILE.
import { hash } from 'node:crypto'
import { openSync, readFileSync, writevSync } from 'node:fs'
import { createServer, request as post } from 'node:http'

const [port, file, upstream] = process.argv.slice(2)

function readAll(stream, then) {
  const chunks = []
  stream.on('data', (chunk) => chunks.push(chunk))
  stream.on('end', () => then(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)))
}

function recorder() {
  const log = openSync(file, 'a')
  return (key, response, request, body) => {
    post(upstream + request.url, { method: 'POST', headers: request.headers }, (answer) => {
      const type = answer.headers['content-type']
      response.writeHead(answer.statusCode, { 'content-type': type })
      answer.on('data', (chunk) => response.write(chunk))
      readAll(answer, (bytes) => {
        writevSync(log, [Buffer.from(`${key}\t${type}\t${bytes.length}\n`), bytes])
        response.end()
      })
    }).end(body)
  }
}

function replayer() {
  const answers = new Map()
  const log = readFileSync(file)
  for (let at = 0; at < log.length; ) {
    const start = log.indexOf(10, at) + 1
    const [key, type, length] = log.latin1Slice(at, start - 1).split('\t')
    at = start + Number(length)
    answers.set(key, { type, bytes: log.subarray(start, at) })
  }
  return (key, response) => {
    const answer = answers.get(key)
    if (!answer) return response.writeHead(404).end()
    response.writeHead(200, { 'content-type': answer.type, 'content-length': answer.bytes.length })
    response.end(answer.bytes)
  }
}

const respond = upstream ? recorder() : replayer()
createServer((request, response) => {
  readAll(request, (body) => respond(hash('sha256', body), response, request, body))
}).listen(Number(port), '127.0.0.1')
