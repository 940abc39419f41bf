import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { type ProcessOptions, ROOT, reprise, serve, start, tempDir } from '../support/index.ts'
import { expectNotesTaken, KEYS, LOOPBACK_ONLY, program, startNoteTaker } from './support.ts'

const built = (name: string) => pathToFileURL(join(ROOT, 'dist', name)).href

function startWith([command, ...args]: string[], options: ProcessOptions, env: ProcessOptions['env']) {
  return start(command!, args, { ...options, env: { ...options.env, ...env } }).finished
}

const DOORS = {
  run: (command: string[], options: ProcessOptions) => reprise(['run', '--', ...command], options),
  async serve(command: string[], options: ProcessOptions) {
    const { url } = await serve(options)
    return startWith(command, options, {
      OPENAI_BASE_URL: `${url}/openai/v1`,
      ANTHROPIC_BASE_URL: `${url}/anthropic`,
    })
  },
  register: (command: string[], options: ProcessOptions) =>
    startWith(command, options, { NODE_OPTIONS: `${LOOPBACK_ONLY} --import ${built('register.js')}` }),
  library: (command: string[], options: ProcessOptions) =>
    startWith(command, options, { TEST_LIBRARY: built('index.js') }),
}

test.each([
  ['run', 'openai.mjs', 'chat'],
  ['serve', 'openai.mjs', 'responses'],
  ['register', 'anthropic.mjs', 'messages'],
  ['library', 'openai.mjs', 'responses'],
] as const)('what %s records, the other doors replay', async (recorder, name, variant) => {
  const provider = await startNoteTaker()
  const cache = tempDir()
  async function through(door: keyof typeof DOORS, mode: string) {
    const cwd = tempDir()
    const env = {
      ...KEYS,
      NODE_OPTIONS: LOOPBACK_ONLY,
      REPRISE_CACHE: cache,
      REPRISE_MODE: mode,
      REPRISE_WORKSPACE: cwd,
    }
    expectNotesTaken({ ...(await DOORS[door](program(name, variant), { provider, cwd, env })), cwd })
  }

  await through(recorder, 'read-write')
  for (const door of Object.keys(DOORS) as (keyof typeof DOORS)[]) {
    if (door !== recorder) await through(door, 'strict')
  }
  expect(provider.requests).toHaveLength(4)
})
