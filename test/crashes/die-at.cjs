// Makes a process send itself SIGKILL at its DIE_AT-th change to the files under DIE_IN, or message to the server at
// DIE_PORT, so that the moment is inside the work whatever the machine's speed. A write is torn halfway, and so is
// every other message. Without DIE_AT, it counts the changes.
const fs = require('node:fs')
const { Socket } = require('node:net')

const { DIE_AT, DIE_IN, DIE_PORT } = process.env
const { writeSync } = fs
const watched = new Set()
let changes = 0
let isNested = false

const WRITES = ['writeSync', 'writeFileSync', 'appendFileSync']
const OTHERS = ['openSync', 'linkSync', 'renameSync', 'unlinkSync', 'rmSync', 'mkdirSync', 'truncateSync']

for (const name of DIE_IN ? [...WRITES, ...OTHERS] : []) {
  const original = fs[name]
  fs[name] = (target, ...rest) => {
    const isWatched = typeof target === 'number' ? watched.has(target) : String(target).startsWith(DIE_IN)
    const isRead = name === 'openSync' && (!rest[0] || rest[0] === 'r')
    if (isNested || !isWatched || isRead) return original(target, ...rest)
    isNested = true
    try {
      if (++changes === Number(DIE_AT)) dieInFileCall(name, original, target, rest)
      const result = original(target, ...rest)
      if (name === 'openSync') watched.add(result)
      return result
    } finally {
      isNested = false
    }
  }
}

const { closeSync } = fs
fs.closeSync = (descriptor) => {
  watched.delete(descriptor)
  closeSync(descriptor)
}

function dieInFileCall(name, original, target, [data, options]) {
  try {
    // A signal cuts a real write only between pages. This is harsher, but it too never splits a few bytes.
    const half = WRITES.includes(name) && Buffer.from(data).subarray(0, data.length < 8 ? 0 : data.length / 2)
    if (half) original(target, half, name === 'writeSync' ? 0 : options)
  } finally {
    die(name)
  }
}

// Every write to a socket ends up here, once it is connected.
const { _writeGeneric } = Socket.prototype
Socket.prototype._writeGeneric = function (isList, data, encoding, done) {
  if (this.connecting || this.remotePort !== Number(DIE_PORT) || ++changes !== Number(DIE_AT))
    return _writeGeneric.call(this, isList, data, encoding, done)
  const pieces = isList ? data : [{ chunk: data, encoding }]
  const bytes = Buffer.concat(pieces.map((piece) => Buffer.from(piece.chunk, piece.encoding)))
  const isTorn = changes % 2 === 0
  _writeGeneric.call(this, false, isTorn ? bytes.subarray(0, bytes.length / 2) : bytes, 'buffer', done)
  die(isTorn ? 'sending' : 'waiting')
}

function die(moment) {
  writeSync(2, `dies in ${moment}\n`)
  process.kill(process.pid, 'SIGKILL')
}

process.on('exit', () => writeSync(2, `made ${changes} changes\n`))
require('node:module').syncBuiltinESMExports()
