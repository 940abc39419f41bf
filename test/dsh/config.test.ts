import { mkdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { settingsOf } from '../../src/dsh/config.ts'
import * as plugin from '../../src/dsh/index.ts'
import { cleanUp, tempDir } from '../support/index.ts'

const { validate } = plugin.Config['~standard']

test('the module has the shape that the Cordis loader reads', () => {
  expect(Object.keys(plugin).sort()).toEqual([
    'Config',
    'NO_NORMALIZATION',
    'RerunCache',
    'apply',
    'attemptNormalization',
    'cacheKey',
    'name',
    'normalizeForKey',
  ])
  expect(plugin.name).toBe('rerun-llm-cache')
})

test("the original's helpers give two attempts one key", () => {
  const [one, two] = ['/runs/one/workspace', '/runs/two/workspace'].map((RERUN_WORKSPACE) => {
    const messages = [
      { id: RERUN_WORKSPACE, role: 'user', content: [{ type: 'text', text: RERUN_WORKSPACE }] },
    ]
    const request = { provider: 'p', model: 'm', messages }
    const normalization = plugin.attemptNormalization({ RERUN_WORKSPACE }, '/elsewhere')
    expect(plugin.normalizeForKey({ paths: [`${RERUN_WORKSPACE}/a`] }, normalization)).toEqual({
      paths: ['{{reprise:workspace}}/a'],
    })
    return { normalized: plugin.cacheKey(request, normalization), raw: plugin.cacheKey(request) }
  })
  expect(one!.normalized).toBe(two!.normalized)
  expect(one!.raw).not.toBe(two!.raw)
})

test.each([
  [undefined, ['root']],
  [{ root: null }, ['root']],
  [{ root: ' ' }, ['root']],
  [{ root: 7 }, ['root']],
  [{ root: '/cache', mode: 'replay' }, ['mode']],
  [{ root: '/cache', statsFile: true, usage: 'all', maxAge: 'soon' }, ['statsFile', 'usage', 'maxAge']],
  [{ root: '/cache', maxAge: 7 }, ['maxAge']],
  [{ root: '/cache', Mode: 'strict' }, ['Mode']],
])('%j is refused at %j', (config, fields) => {
  const issues = fields.map((field) => ({ path: [field], message: expect.stringContaining(field) }))
  expect(validate(config)).toEqual({ issues })
})

test('a config that is no mapping is refused', () => {
  expect(validate('/cache')).toEqual({ issues: [{ message: expect.stringContaining('mapping') }] })
})

test('values are read as a YAML author means them', () => {
  expect(validate({ root: '~/cache', sample: 2, statsFile: null })).toEqual({
    value: { root: join(homedir(), 'cache'), sample: '2' },
  })
})

describe('a relative root', () => {
  function enterWorkspace(isAttempt: boolean) {
    const workspace = join(tempDir(), 'attempt', 'workspace')
    mkdirSync(workspace, { recursive: true })
    const before = process.cwd()
    process.chdir(workspace)
    if (isAttempt) vi.stubEnv('RERUN_WORKSPACE', workspace)
    const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
    cleanUp(() => [process.chdir(before), vi.unstubAllEnvs(), write.mockRestore()])
    return write
  }

  test.each(['.', 'cache', '..cache', '../cache'])("is refused in an attempt's own directory: %s", (root) => {
    enterWorkspace(true)
    expect(() => settingsOf({ root })).toThrow(/^root .* Give an absolute path\.$/)
  })

  test.each(['../../cache', 'redis://127.0.0.1:9'])('is accepted outside it: %s', (root) => {
    const write = enterWorkspace(true)
    expect(settingsOf({ root }).cache).toBe(root)
    expect(write).not.toHaveBeenCalled()
  })

  test('gets a warning when no runner names an attempt', () => {
    const write = enterWorkspace(false)
    settingsOf({ root: '.reprise' })
    expect(write).toHaveBeenCalledWith(expect.stringContaining('attempts elsewhere will never find it'))
  })
})
