// Preloaded into every client: if routing ever fails, a test breaks rather than reach a real provider.
const net = require('node:net')

const OLLAMA_PORT = 11434
const connect = Reflect.get(net.Socket.prototype, 'connect')

net.Socket.prototype.connect = function (...args) {
  const [target] = args.flat()
  const isAllowed = target.host === '127.0.0.1' && Number(target.port) !== OLLAMA_PORT
  if (!isAllowed) throw new Error(`A client test tried to reach ${target.host}:${target.port}`)
  return connect.apply(this, args)
}
