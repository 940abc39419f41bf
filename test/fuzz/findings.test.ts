// What the fuzzers found, as plain cases.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { UsageError } from '../../src/errors.ts'
import { Body } from '../../src/key/body.ts'
import { bodyText } from '../../src/key/request.ts'
import { restateUpload } from '../../src/protocols/multipart.ts'
import { logsFolder } from '../../src/report/log/log-files.ts'
import { readRun } from '../../src/report/log/runs.ts'
import { initOf, OPENAI_CHAT, openCache } from '../doors/support.ts'
import { read } from '../key/support.ts'
import { merge, project } from '../mas/support.ts'
import { typed, upload } from '../protocols/samples.ts'
import { parsed, protocolOf } from '../protocols/support.ts'
import {
  anthropic,
  cleanUp,
  entryFiles,
  filesUnder,
  openaiChat,
  plainReply,
  streamReply,
  tempDir,
} from '../support/index.ts'
import { askIn, command, recordAndMiss } from './commands.ts'

const streamOf = (wire) => streamReply(wire).body.join('')

test.each([
  ['is cut just after a last "data:"', openaiChat, streamOf(openaiChat).replace('[DONE]\n\n', '')],
  ['lacks the blank line after message_stop', anthropic, streamOf(anthropic).slice(0, -1)],
  ['lacks message_start', anthropic, streamReply(anthropic).body.slice(1).join('')],
  ['has a line separator after its JSON', openaiChat, `${plainReply(openaiChat).body}\u2028`],
])('an answer that %s is not whole, since the SDK throws on it', (_, wire, text) => {
  const answer = parsed(typed(text.startsWith('{') ? 'application/json' : wire.streamType, text))
  expect(protocolOf(wire.request('')).judge(answer, undefined).problem).toBeTypeOf('string')
})

test('a request that repeats its conversation is shown as it was sent', () => {
  const sent = '{"messages":[{"role":"user"}],"messages":[]}'
  expect(bodyText(read(sent))).toBe(sent)
})

test("a backslash in an upload's names is part of the key", async () => {
  const restated = async (name: string) => {
    const { body, headers } = upload('', [[name, 'x']])
    return (await restateUpload(Body.from(body), headers!)).text()
  }
  expect(await restated('a\\b')).not.toBe(await restated('ab'))
})

test('an override that names a step by a mapping is a usage error', () => {
  const override = ['infra:spec.interceptors=[{middleware: {toString: 1}}]']
  expect(() => merge(project(), { override })).toThrow(UsageError)
})

describe('a file that is still JSON, but has a member of the wrong kind', () => {
  let cache: string
  let recorded: Awaited<ReturnType<typeof recordAndMiss>>

  beforeAll(async () => {
    cache = join(tempDir(), 'cache')
    recorded = await recordAndMiss(cache)
  })

  function edit(path: string, pattern: RegExp, replacement: string) {
    const original = readFileSync(path, 'utf8')
    expect(original).toMatch(pattern)
    writeFileSync(path, original.replace(pattern, replacement))
    cleanUp(() => writeFileSync(path, original))
  }

  test.each([
    ['bindings', /"spans":\[/, '"spans":["x",'],
    ['bindings', /"depth":1/, '"depth":99'],
    ['usage', /"input":120/, '"input":"120"'],
    ['model', /"model": "model-a"/, '"model": {}'],
  ])('is a damaged entry: %s, %s', async (member, pattern, replacement) => {
    edit(entryFiles(cache)[0]!, pattern, replacement)
    const { fetch } = openCache({
      provider: recorded.provider,
      cache,
      mode: 'strict',
      workspace: '/srv/second',
    })
    const response = await fetch(OPENAI_CHAT, initOf(askIn('/srv/second')))
    expect(response.headers.get('x-reprise-error')).toBe('reprise_miss')
    expect(await command('verify', '--cache', cache)).toContain(`: its ${member} `)
  })

  test('is a corrupt shared file', async () => {
    edit(filesUnder(join(cache, 'shared'))[0]!, /"format": 1/, '"format": {"toString": 1}')
    expect(await command('verify', '--cache', cache)).toContain('Corrupt shared files: 1')
  })

  test('is a mode that reaches the terminal as text', async () => {
    const folder = join(logsFolder(), readRun(recorded.report).id)
    edit(filesUnder(folder).find((path) => path.endsWith('.json'))!, /"strict"/, '"\\u001b[2J"')
    expect(await command('runs')).not.toContain('\u001b[2J')
  })

  test('is a report that is refused by name', () => {
    edit(recorded.report, /"notes": ?\[\]/g, '"notes":null')
    expect(() => readRun(recorded.report)).toThrow(/is not a JSON report: its log of calls is damaged/)
  })

  test("is a run's summary that hides no other run", async () => {
    const { id } = readRun(recorded.report)
    const listed = async () => JSON.parse(await command('runs', '--json')).map((run) => run.id)
    const others = (await listed()).filter((each) => each !== id)
    edit(filesUnder(join(logsFolder(), id)).find((path) => path.endsWith('.json'))!, /"meters"/, '"metres"')
    expect(await listed()).toEqual(others)
  })

  test('is a logged request that is left out', async () => {
    const { id } = readRun(recorded.report)
    edit(join(logsFolder(), id, 'requests.jsonl'), /Move it/, 'Move \\" it')
    expect(await command('why', id)).toContain('1 of 2 calls missed')
  })
})
