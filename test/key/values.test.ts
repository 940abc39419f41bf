import { mkdirSync, symlinkSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { bodyText } from '../../src/key/request.ts'
import { defaultWorkspace, valuesFromEnvironment } from '../../src/key/values.ts'
import { anthropicMessages } from '../../src/protocols/anthropic.ts'
import { tempDir } from '../support/index.ts'
import { keyOf, read, saying, tokenizer } from './support.ts'

const shown = (text, values, credentials?) =>
  tokenizer(values, credentials)
    .text(text)
    .replace(/\{\{reprise:(\w+)\}\}/g, '<$1>')

describe('a path becomes a token', () => {
  test.each([
    ['in /work/a.', 'in <workspace>.'],
    ['"/work/a/b.txt"', '"<workspace>/b.txt"'],
    ['PATH=/bin:/work/a:/work/a', 'PATH=/bin:<workspace>:<workspace>'],
    ['{"out":"x\\n/work/a\\n"}', '{"out":"x\\n<workspace>\\n"}'],
    ['{"p":"\\/work\\/a\\/b"}', '{"p":"<workspace>\\/b"}'],
    ['file:///work/a/b', 'file://<workspace>/b'],
    ['sqlite:////work/a/db', 'sqlite:///<workspace>/db'],
    ['\x1b[34m/work/a\x1b[0m', '\x1b[34m<workspace>\x1b[0m'],
    ['目录是/work/a。', '目录是<workspace>。'],
  ])('in %j', (text, expected) => {
    expect(shown(text, { workspace: '/work/a/' })).toBe(expected)
  })

  test.each([
    '/work/ab',
    '/work/a-2',
    '/work/a.bak',
    '/work/aé',
    '/work/a\\u00e9',
    '/x/work/a',
    './work/a',
    'http://work/a',
  ])('but not in %j', (text) => {
    expect(shown(text, { workspace: '/work/a' })).toBe(text)
  })

  test('longest first, and equal values by the earlier row', () => {
    const values = { workspace: '/runs/1/ws', attempt: '/runs/1', temp: '/runs/1/ws' }
    expect(shown('/runs/1/ws/x /runs/1/ws2 /runs/1', values)).toBe('<workspace>/x <attempt>/ws2 <attempt>')
  })

  test('in each real spelling', () => {
    const root = tempDir()
    mkdirSync(join(root, 'real'))
    symlinkSync(join(root, 'real'), join(root, 'link'))
    expect(shown(`${root}/real ${root}/link`, { workspace: join(root, 'link') })).toBe(
      '<workspace> <workspace>',
    )
    expect(shown('/private/var/x/1', { temp: '/var/x/1' })).toBe('<temp>')
    expect(shown('/var/x/1', { temp: '/private/var/x/1' })).toBe('<temp>')
    expect(shown('file:///a/b%20%C3%A9 /a/b \\u00e9', { home: '/a/b é' })).toBe('file://<home> <home>')
    expect(shown('C:\\a\\b C:/a/b C:\\\\a\\\\b file:///C:/a/b', { home: 'C:\\a\\b' })).toBe(
      '<home> <home> <home> file://<home>',
    )
  })
})

test('the root, a short run id and an empty value are never tokens', () => {
  expect(shown('/ a1 .', { workspace: '/', runId: 'a1', temp: '' })).toBe('/ a1 .')
  expect(shown('run-12345678.log 123456789', { runId: '12345678' })).toBe('run-<runId>.log 123456789')
  expect(valuesFromEnvironment({ REPRISE_WORKSPACE: '', RERUN_WORKSPACE: '/r/1/ws' })).toMatchObject({
    workspace: '',
    attempt: '/r/1',
  })
})

test('a working directory is the workspace unless it is short or the home', () => {
  expect(['/app', '/srv/app', homedir()].map(defaultWorkspace)).toEqual([undefined, '/srv/app', undefined])
})

test('text that looks like a token cannot collide with one', () => {
  const values = { workspace: '/work/a' }
  const texts = ['/work/a', '{{reprise:workspace}}', '{{reprise:literal}}workspace}}']
  expect(new Set(texts.map((text) => keyOf(saying(text), { values }))).size).toBe(3)
})

test('signed thinking keeps its paths, but not a credential', () => {
  const secret = 'sk-0123456789abcdefghij'
  const content = [
    { type: 'thinking', thinking: `/work/a x${secret}x`, signature: 's' },
    { type: 'tool_use', id: 't', input: { '/work/a/f': 1, thinking: '/work/a' } },
  ]
  const options = { protocol: anthropicMessages, values: { workspace: '/work/a' }, credentials: [secret] }
  const [thinking, use] = JSON.parse(bodyText(read({ messages: [{ content }] }, options))).messages[0].content
  expect(thinking.thinking).toBe('/work/a x{{reprise:credential}}x')
  expect(use.input).toEqual({ '{{reprise:workspace}}/f': 1, thinking: '{{reprise:workspace}}' })
})
