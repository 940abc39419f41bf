// Whatever happens to a stored file, a hit gives the same answer, an edited one that `verify` lists, or a miss.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import fc from 'fast-check'
import { beforeAll, expect, test } from 'vitest'
import { createReprise, RepriseError } from '../../src/index.ts'
import { initOf, OPENAI_CHAT } from '../doors/support.ts'
import { entryFiles, filesUnder, tempDir } from '../support/index.ts'
import { askIn, command, damages, recordAndMiss, whileDamaged } from './commands.ts'
import { anywhere, cases, jsonOf, outcomeOf, TIMEOUT } from './support.ts'

let cache: string
let recorded: Awaited<ReturnType<typeof recordAndMiss>>
let whole: string

beforeAll(async () => {
  cache = join(tempDir(), 'cache')
  recorded = await recordAndMiss(cache)
  whole = (await replay()).text
})

async function replay(place = cache, { provider } = recorded) {
  const [workspace, upstream] = ['/srv/second', { '*': provider.url }]
  const library = createReprise({ cache: place, mode: 'strict', workspace, upstream, onWarning: () => {} })
  const response = await library.fetch(OPENAI_CHAT, initOf(askIn(workspace)))
  const text = await response.text()
  await library.close()
  return { status: response.status, code: response.headers.get('x-reprise-error'), text }
}

/** Gives the kinds of `verify`'s findings. */
async function readByEveryCommand(place = cache, { key, report } = recorded) {
  const reading = [
    ['ls'],
    ['ls', '--text', 'copy'],
    ['show', key],
    ['stats'],
    ['prune', '--dry-run'],
    ['why', report],
  ]
  for (const [name, ...args] of reading) await command(name!, ...args, '--cache', place)
  return JSON.parse((await command('verify', '--json', '--cache', place)) || '{}').findings?.map(
    ({ kind }) => kind,
  )
}

test('a damaged entry is served as it was, served as edited, or a named miss', TIMEOUT, async () => {
  expect(whole).toContain('/srv/second')
  // The checksum does not cover these, so an edit that leaves them well formed is simply obeyed.
  const bindingsNow = () => jsonOf(readFileSync(entryFiles(cache)[0]!))?.bindings ?? null
  const bindings = bindingsNow()
  const property = fc.asyncProperty(damages, (damage) =>
    whileDamaged(entryFiles(cache)[0]!, damage, async () => {
      const { status, code, text } = await replay()
      const findings = await readByEveryCommand()
      if (status !== 200) {
        expect(code, text).toBe('reprise_miss')
        expect(findings.join()).toMatch(/damaged|newer-format/)
      } else if (text !== whole && isDeepStrictEqual(bindingsNow(), bindings)) {
        expect(findings.join()).toMatch(/edited|damaged/)
      }
    }),
  )
  await fc.assert(property, cases(150))
})

test('a damaged shared file changes no hit', TIMEOUT, async () => {
  const shared = filesUnder(join(cache, 'shared'))
  expect(shared).toHaveLength(2)
  const property = fc.asyncProperty(anywhere, damages, (pick, damage) =>
    whileDamaged(shared[pick % shared.length]!, damage, async () => {
      expect((await replay()).text).toBe(whole)
      expect((await readByEveryCommand()).join()).toMatch(/^(corrupt-shared|missing-shared|newer-format|)$/)
    }),
  )
  await fc.assert(property, cases(50))
})

test('a damaged MAS file gives an answer or a named refusal', TIMEOUT, async () => {
  const file = join(tempDir(), 'cache.json')
  const own = await recordAndMiss(file)
  const property = fc.asyncProperty(damages, (damage) =>
    whileDamaged(file, damage, async () => {
      const { value, error } = await outcomeOf(() => replay(file, own))
      if (error && !(error instanceof RepriseError)) throw error
      expect(value?.code ?? 'none', value?.text).toMatch(/^(none|reprise_miss|reprise_store)$/)
      await readByEveryCommand(file, own)
    }),
  )
  await fc.assert(property, cases(50))
})
