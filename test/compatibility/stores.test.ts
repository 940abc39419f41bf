// Each folder in fixtures/ was written by one release, and every later one must hit all of it.
// A failure here means that users' caches would stop working: mend the code, never the folder.
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { FIXTURES, play, verify } from './play.mjs'

describe.each(readdirSync(FIXTURES))('the stores of release %s', (release) => {
  const sessions = JSON.parse(readFileSync(join(FIXTURES, release, 'sessions.json'), 'utf8'))
  let folder: string

  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'reprise-test-'))
    cpSync(join(FIXTURES, release), folder, { recursive: true })
  })
  afterAll(() => rmSync(folder, { recursive: true }))

  test.each(sessions)('replay $name', async (session) => {
    expect(await play(session, folder, { REPRISE_MODE: 'strict' })).toEqual(session.answers)
  })

  test.each(['cache', 'cache/namespaces/team', 'mas.json'])('verify: %s', async (cache) => {
    const { findings, entries } = await verify(join(folder, cache))
    expect(findings).toEqual([])
    expect(entries).toBeGreaterThan(0)
  })
})
