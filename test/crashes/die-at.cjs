// Makes a process send itself SIGKILL at its DIE_AT-th change to the files under DIE_IN, so that the moment is
// inside the work whatever the machine's speed. A write is torn halfway. Without DIE_AT, it counts the changes.
const fs = require('node:fs')

const { DIE_AT, DIE_IN } = process.env
const { writeSync } = fs
const watched = new Set()
let changes = 0
let isNested = false

const WRITES = ['writeSync', 'writeFileSync', 'appendFileSync']
const OTHERS = ['openSync', 'linkSync', 'renameSync', 'unlinkSync', 'rmSync', 'mkdirSync', 'truncateSync']

for (const name of [...WRITES, ...OTHERS]) {
  const original = fs[name]
  fs[name] = (target, ...rest) => {
    const isWatched = typeof target === 'number' ? watched.has(target) : String(target).startsWith(DIE_IN)
    const isRead = name === 'openSync' && (!rest[0] || rest[0] === 'r')
    if (isNested || !isWatched || isRead) return original(target, ...rest)
    isNested = true
    try {
      if (++changes === Number(DIE_AT)) die(name, original, target, rest)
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

function die(name, original, target, [data, options]) {
  try {
    // A signal cuts a real write only between pages. This is harsher, but it too never splits a few bytes.
    const half = WRITES.includes(name) && Buffer.from(data).subarray(0, data.length < 8 ? 0 : data.length / 2)
    if (half) original(target, half, name === 'writeSync' ? 0 : options)
  } finally {
    writeSync(2, `dies in ${name}\n`)
    process.kill(process.pid, 'SIGKILL')
  }
}

process.on('exit', () => writeSync(2, `made ${changes} changes\n`))
require('node:module').syncBuiltinESMExports()
