// Sends pre-serialised requests over raw sockets: `fetch` costs more a request than the servers being timed.
import { once } from 'node:events'
import { connect } from 'node:net'
import { TIME_LIMIT_MS } from './processes.mjs'

const LAST_CHUNK = Buffer.from('\r\n0\r\n\r\n')

export function headersOf(call) {
  return {
    'content-type': 'application/json',
    authorization: 'Bearer sk-bench-0123456789abcdefghijklmnopqrstuv',
    'x-request-id': call.id,
    ...call.headers,
  }
}

/** Each call as the buffers to write, made before any clock starts. */
export function serialise(calls, port, prefix = '') {
  return calls.map((call) => {
    const headers = { host: `127.0.0.1:${port}`, ...headersOf(call), 'content-length': call.body.length }
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`)
    return [Buffer.from(`POST ${prefix}${call.path} HTTP/1.1\r\n${lines.join('')}\r\n`), call.body]
  })
}

/** Sends each request once over keep-alive connections. Answers are decoded after the clock stops. */
export async function drive(port, requests, connections) {
  const sockets = Array.from({ length: connections }, () =>
    connect({ port, host: '127.0.0.1', noDelay: true }),
  )
  const giveUp = () => sockets[0].destroy(new Error(`unfinished after ${TIME_LIMIT_MS / 1000} s`))
  const timer = setTimeout(giveUp, TIME_LIMIT_MS)
  const responses = []
  let sent = 0
  let firstAt

  const work = (socket) =>
    new Promise((resolve, reject) => {
      let response
      const sendNext = () => {
        if (sent === requests.length) return resolve()
        response = responses[sent] = new RawResponse()
        socket.cork()
        for (const part of requests[sent++]) socket.write(part)
        socket.uncork()
      }
      socket.on('error', reject).on('close', () => reject(new Error('the server closed the connection')))
      socket.on('data', (chunk) => {
        if (!response.add(chunk)) return
        firstAt ??= performance.now()
        sendNext()
      })
      sendNext()
    })

  try {
    await Promise.all(sockets.map((socket) => once(socket, 'connect')))
    const start = performance.now()
    await Promise.all(sockets.map(work))
    const ms = performance.now() - start
    return { ms, firstAt, answers: responses.map((response) => response.decode()) }
  } finally {
    clearTimeout(timer)
    for (const socket of sockets) socket.destroy()
  }
}

/** Collects one response, doing only enough to see where it ends. */
class RawResponse {
  #chunks = []
  #size = 0
  #head
  #length

  /** True once the response is whole. */
  add(chunk) {
    this.#chunks.push(chunk)
    this.#size += chunk.length
    if (this.#head === undefined && !this.#readHead()) return false
    if (this.#length !== undefined) return this.#size >= this.#head.length + this.#length
    // No workload's answer holds a line of "0", so these bytes can only be the end.
    const tail =
      chunk.length >= LAST_CHUNK.length ? chunk : Buffer.concat(this.#chunks.slice(-LAST_CHUNK.length))
    return tail.subarray(-LAST_CHUNK.length).equals(LAST_CHUNK)
  }

  #readHead() {
    const bytes = this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks)
    const end = bytes.indexOf('\r\n\r\n')
    if (end < 0) return false
    this.#head = bytes.toString('latin1', 0, end + 4)
    const length = /\r\ncontent-length: *(\d+)/i.exec(this.#head)
    if (length) this.#length = Number(length[1])
    return true
  }

  decode() {
    const bytes = Buffer.concat(this.#chunks).subarray(this.#head.length)
    const body = this.#length === undefined ? unchunk(bytes) : bytes
    return { status: Number(this.#head.split(' ')[1]), body }
  }
}

function unchunk(bytes) {
  const parts = []
  for (let at = 0; at < bytes.length; ) {
    const start = bytes.indexOf('\r\n', at) + 2
    const end = start + Number.parseInt(bytes.toString('latin1', at, start), 16)
    parts.push(bytes.subarray(start, end))
    at = end + 2
  }
  return Buffer.concat(parts)
}
