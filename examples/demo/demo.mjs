// Records an agent, replays it offline from another directory, then changes one word and shows the miss.
// Needs no key and no network: run `npm run demo`.
import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { styleText } from 'node:util'
import { startProvider } from './provider.mjs'

const cli = fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url))
const agent = fileURLToPath(new URL('agent.mjs', import.meta.url))
const playground = mkdtempSync(join(tmpdir(), 'reprise-demo-'))
const cache = join(playground, 'cache')
const provider = await startProvider()

step('1. Record', 'The agent asks for a haiku. A local stand-in plays the model, so nothing is really spent.')
assert.equal(await runAgent('first', 'read-write', 'Write a haiku about a river'), 0)
const recorded = showHaiku('first')

provider.stop()

step('2. Replay', 'The model is now switched off, and the agent starts in another directory.')
assert.equal(await runAgent('second', 'strict', 'Write a haiku about a river'), 0)
assert.equal(showHaiku('second'), recorded)
console.log('The same haiku, written to the new directory, with no call to the model.')

step('3. Change one word', 'A different request never gets an old answer. The run fails and says why.')
assert.equal(await runAgent('third', 'strict', 'Write a haiku about a lake'), 3)

step('Your turn', `The recordings are JSON files in ${cache}. For a program of your own:`)
console.log('  reprise run -- COMMAND                  pay for each call once')
console.log('  reprise run --mode strict -- COMMAND    replay with no key and no network\n')

/** Runs the agent under `reprise run` in a new directory, and returns the exit status. */
async function runAgent(directory, mode, task) {
  const cwd = join(playground, directory)
  mkdirSync(cwd)
  const env = {
    ...process.env,
    REPRISE_CACHE: cache,
    REPRISE_UPSTREAM: `*=${provider.url},openai=${provider.url}`,
    OPENAI_API_KEY: 'not-a-key',
    NO_PROXY: '127.0.0.1',
    no_proxy: '127.0.0.1',
  }
  console.log(paint('cyan', `${directory}$ reprise run --mode ${mode} -- node agent.mjs "${task}"`))
  const args = [cli, 'run', '--mode', mode, '--', process.execPath, agent, task]
  const [status] = await once(spawn(process.execPath, args, { cwd, env, stdio: 'inherit' }), 'exit')
  console.log(paint('dim', `exit status ${status}`))
  return status
}

function showHaiku(directory) {
  const haiku = readFileSync(join(playground, directory, 'haiku.txt'), 'utf8')
  console.log(`\n${paint('italic', haiku.replace(/^(?=.)/gm, '    '))}`)
  return haiku
}

function step(title, explanation) {
  console.log(`\n${paint('bold', title)}\n${explanation}\n`)
}

function paint(style, text) {
  return process.stdout.hasColors?.() ? styleText(style, text) : text
}
