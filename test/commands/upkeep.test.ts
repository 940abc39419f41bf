import { createHash } from 'node:crypto'
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import {
  CLI,
  CLOSED_URL,
  contentsOf,
  filesUnder,
  listen,
  openaiChat,
  reprise,
  SEND_CALLS,
  serve,
} from '../support/index.ts'
import { ask, chat, editFile, project } from './project.ts'

const sharedWith = (cache: string, text: string) =>
  filesUnder(`${cache}/shared`).find((path) => readFileSync(path, 'utf8').includes(text))!

describe('ls', () => {
  test('filters by model, age and text, and pages from the newest', async () => {
    const { cli, json, ids, run, pathOf } = await project({ script: [{ text: 'Danube' }] })
    const { keys } = await run([ask('a river', 'Large-1'), ask('a lake', 'small-1'), ask('a sea', 'large-2')])
    const [river, lake, sea] = keys
    editFile(pathOf(lake!), (entry) => (entry.recordedAt = '2020-01-01T00:00:00.000Z'))

    expect(await ids('--model', 'LARGE')).toEqual([river, sea].sort())
    expect(await ids('--older-than', '30d')).toEqual([lake])
    expect(await ids('--newer-than', '1h', '--text', 'danube')).toEqual([river])
    expect(await ids('--text', 'content')).toEqual([])
    expect(await json('ls', '--limit', '2', '--offset', '1')).toMatchObject({
      total: 3,
      entries: [{ id: river }, { id: lake }],
    })
    expect((await cli('ls', '--limit', '1')).stdout).toMatch(/large-2 +a sea.*\n1 of 3 entries.*--offset 1/)
    expect((await cli('ls', '--older-than', 'soon')).status).toBe(2)
  })

  test('recorded text stays text, and colour needs a terminal', async () => {
    const hostile = 'red\x1b[31m\x07\r\u202e\nanswer'
    const { cli, run, options } = await project({
      script: [{ text: hostile, toolCalls: [{ name: hostile, input: {} }] }],
    })
    const [key] = (await run([ask(hostile, hostile)])).keys
    for (const args of [
      ['ls'],
      ['show', key!],
      ['show', key!, '--json'],
      ['stats'],
      ['prune', '--max-size', '0'],
    ]) {
      const { stdout } = await cli(...args)
      expect(stdout).toContain('red')
      expect(stdout).not.toMatch(/[\x1b\x07\r\u202e]|^answer$/m)
    }
    expect(
      (await reprise(['ls'], { ...options, env: { ...options.env, FORCE_COLOR: '1' } })).stdout,
    ).toContain('\x1b[36m')
  })
})

describe('verify', () => {
  test('names each kind of flaw and changes nothing', async () => {
    const { cli, json, run, cache, pathOf } = await project()
    const calls = [
      ...['cut', 'newer', 'asked', 'edited', 'formatted'].map((text) => ask(text)),
      chat('gone', 'b'),
      chat('gone', 'b', 'c'),
      chat('bent', 'b'),
    ]
    const [cut, newer, asked, edited, formatted] = (await run(calls)).keys.map((key) => pathOf(key))
    const [gone, bent] = [sharedWith(cache, 'gone'), sharedWith(cache, 'bent')]
    editFile(edited!, ({ answer }) => (answer.text = answer.text.replace('This is', 'Here is')))
    editFile(formatted!, () => {})
    for (const path of [formatted!, gone])
      writeFileSync(path, `\ufeff${readFileSync(path, 'utf8').replaceAll('\n', '\r\n')}`)

    expect(await cli('verify')).toMatchObject({ status: 0, stdout: expect.stringContaining(edited!) })
    expect((await cli('verify', '--fail-on-edits')).status).toBe(1)
    expect((await json('show', edited!))[0]).toMatchObject({
      edited: true,
      answer: [{ text: expect.stringContaining('Here is') }],
    })

    writeFileSync(cut!, readFileSync(cut!).subarray(0, 200))
    editFile(newer!, (entry) => (entry.format = 2))
    editFile(asked!, ({ request }) => (request.lastTurn[0].content = 'something else'))
    editFile(bent, ({ messages }) => (messages[0].content = 'straight'))
    rmSync(gone)
    const before = contentsOf(cache)

    const { findings } = await json('verify')
    expect(Object.fromEntries(findings.map(({ kind, place }: any) => [place, kind]))).toEqual({
      [cut!]: 'damaged',
      [newer!]: 'newer-format',
      [asked!]: 'wrong-key',
      [edited!]: 'edited',
      [gone]: 'missing-shared',
      [bent]: 'corrupt-shared',
    })
    const { status, stdout } = await cli('verify')
    expect([status, stdout]).toEqual([
      1,
      expect.stringMatching(/not whole JSON.*needed by 2 entries.*8 entries.*5 problems/s),
    ])
    expect(await json('stats')).toMatchObject({ entries: 8, unreadable: 2 })
    expect((await cli('rm', newer!)).stderr).toContain('left alone')
    expect(contentsOf(cache)).toEqual(before)
  })

  test('a mistyped cache does not pass', async () => {
    const { status, stderr } = await reprise(['verify', '--cache', '.reprize'])
    expect([status, stderr]).toEqual([2, expect.stringContaining('no cache at')])
  })
})

describe('rm', () => {
  test('one bad answer can be bypassed, refreshed and removed, and the others stay as they are', async () => {
    const { cli, options, cache, pathOf } = await project({
      script: ['one', 'two', '{bad', 'live', 'fresh'].map((text) => ({ text })),
    })
    const proxy = await serve(options)
    await proxy.send(ask('one'))
    await proxy.send(ask('two'))
    const others = contentsOf(`${cache}/answers`)
    const send = async (mode = 'read-write') => {
      const { outcome, text } = await proxy.send(
        openaiChat.request('JSON, please', { headers: { 'x-reprise-mode': mode } }),
      )
      return `${outcome} ${openaiChat.textOf(text)}`
    }
    const { key } = await proxy.send(ask('JSON, please'))

    expect([await send('off'), await send(), await send('record'), await send()]).toEqual([
      'bypass live',
      'hit {bad',
      'miss fresh',
      'hit fresh',
    ])
    expect((await cli('rm', key!)).status).toBe(0)
    expect(contentsOf(`${cache}/answers`)).toEqual(others)
    expect(await send()).toMatch(/^miss/)
    expect(filesUnder(cache)).toContain(pathOf(key!))
  })

  test('takes one draw by its number, and nothing if any key is unclear', async () => {
    const { cli, ids, run, pathOf } = await project()
    const [key] = (await run([ask('a'), ask('a'), ask('a')])).keys as [string]
    const twin = key.slice(0, 6) + (key[6] === '0' ? '1' : '0').repeat(58)
    writeFileSync(pathOf(twin), 'damaged')

    for (const unclear of [key.slice(0, 6), key.slice(0, 2), `${key}-7`, '', '../x'])
      expect((await cli('rm', `${key}-2`, unclear)).status).toBe(2)
    expect(await ids()).toHaveLength(4)
    await cli('rm', `${key.slice(0, 8).toUpperCase()}-2`, pathOf(key), twin)
    expect(await ids()).toEqual([`${key}-1`])
  })

  test('by run takes, after a yes, only what that run recorded', async () => {
    const { cli, ids, run } = await project()
    await run([ask('earlier')])
    const { id, keys } = await run([ask('earlier'), ask('its own'), ask('refreshed')])
    await run([ask('refreshed')], '--mode', 'record')

    expect((await cli('rm', '--run', id)).stdout).toMatch(/its own\nNothing was removed/)
    expect(await ids()).toHaveLength(3)
    await cli('rm', '--run', id, '--yes')
    expect(await ids()).toEqual([keys[0], keys[2]].sort())
  })
})

describe('copy', () => {
  test('by run takes what a replay of it needs, into a namespace', async () => {
    const { cli, json, run, expectToReplay } = await project()
    await run([chat('other', 'talk'), chat('a', 'b')])
    const calls = [chat('a', 'b'), chat('a', 'b'), chat('a', 'b', 'c')]
    const { report, keys } = await run(calls)

    expect(
      await json('copy', '.reprise', 'archive', '--run', report, '--to-namespace', 'paper'),
    ).toMatchObject({ copied: 3, sharedFiles: 2 })
    await expectToReplay(calls, '--cache', 'archive', '--namespace', 'paper')
    await cli('rm', keys[2]!)
    expect(await cli('copy', '.reprise', 'second', '--run', report)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('no longer has'),
    })
  })

  test('keeps bytes as they are, resumes, and mends shared files', async () => {
    const { cli, json, run, cache, cwd, pathOf, expectToReplay } = await project()
    const calls = [chat('first', 'second', 'third', 'c'), ask('lost')]
    const { keys } = await run(calls)
    editFile(pathOf(keys[0]!), (entry) => (entry.note = 'reviewed'))
    await cli('copy', '.reprise', 'to')
    const whole = contentsOf(`${cwd}/to`)
    const inTarget = (path: string) => path.replace(cache, `${cwd}/to`)
    expect(whole[inTarget(pathOf(keys[0]!))]).toBe(readFileSync(pathOf(keys[0]!), 'utf8'))

    rmSync(inTarget(pathOf(keys[1]!)))
    rmSync(inTarget(sharedWith(cache, 'first')))
    writeFileSync(inTarget(sharedWith(cache, 'second')), '{"format":1,"messages":[]}')
    expect(await json('copy', '.reprise', 'to')).toMatchObject({ copied: 1, same: 1, sharedFiles: 2 })
    expect(contentsOf(`${cwd}/to`)).toEqual(whole)
    await expectToReplay(calls, '--cache', 'to')
  })

  test('spreads no damage, and gives MAS no answer under a part of its conversation', async () => {
    const { cli, json, run, cache, pathOf } = await project()
    const { keys } = await run([ask('cut'), chat('gone', 'b'), ask('whole')])
    writeFileSync(pathOf(keys[0]!), '{')
    rmSync(sharedWith(cache, 'gone'))

    expect(await json('copy', '.reprise', 'to')).toMatchObject({
      copied: 2,
      notCopied: [{ why: 'damaged' }],
      missingShared: { length: 1 },
    })
    const { copied, notCopied } = await json('copy', '.reprise', 'mas.json')
    expect([copied, notCopied]).toEqual([1, expect.arrayContaining([{ id: keys[1], why: 'incomplete' }])])
    expect((await cli('copy', '.reprise', './.reprise/')).status).toBe(2)
    expect((await cli('copy', 'nowhere', 'to')).status).toBe(2)
  })

  test("an export is readable by MAS, and MAS's own entries are shown but never copied or pruned", async () => {
    const { cli, json, ids, run, cwd } = await project({ script: [{ text: 'Danube' }] })
    const { keys } = await run([ask('Name a river')])
    const theirs = createHash('sha256').update('a prompt').digest('hex')
    const file = join(cwd, 'mas.json')
    writeFileSync(file, JSON.stringify({ [theirs]: { next_step: 'STOP', text: 'From MAS' } }))

    await cli('copy', '.reprise', file)
    expect(Object.values(JSON.parse(readFileSync(file, 'utf8')))).toMatchObject([
      { text: 'From MAS' },
      { next_step: 'STOP', text: 'Danube' },
    ])
    expect((await cli('show', theirs, '--cache', file)).stdout).toMatch(/MAS wrote this.*From MAS/s)
    expect(await json('verify', '--cache', file)).toMatchObject({ ok: true, entries: 2, foreign: 1 })
    expect(await json('copy', file, 'imported')).toMatchObject({ copied: 1, foreign: 1, notCopied: [] })
    expect((await json('prune', '--cache', file, '--max-size', '0', '--yes')).ids).toEqual(keys)
    expect(await ids('--cache', file)).toEqual([theirs])
  })

  test('show and rm take the MAS key that entries of ours stand under', async () => {
    const { cli, json, run, ids, cache } = await project({ cache: 'mas.json' })
    const { keys } = await run([ask('Name a river', 'model-a'), ask('Name a river', 'model-b'), ask('Other')])
    const [masKey] = Object.keys(JSON.parse(readFileSync(cache, 'utf8')))
    const { stdout } = await cli('show', masKey!.slice(0, 12))
    for (const model of ['model-a', 'model-b']) expect(stdout).toContain(model)
    expect((await json('rm', masKey!)).ids).toEqual(keys.slice(0, 2).sort())
    expect(await ids()).toEqual([keys[2]])
  })

  test("--replace leaves MAS's own answer to the same prompt", async () => {
    const { cli, json, run, cwd } = await project()
    const file = join(cwd, 'mas.json')
    const read = () => JSON.parse(readFileSync(file, 'utf8'))
    await run([ask('Name a river')], '--cache', file)
    const [masKey] = Object.keys(read())
    writeFileSync(file, JSON.stringify({ [masKey!]: { next_step: 'STOP', text: 'From MAS' } }))
    await run([ask('Name a river')])
    await cli('copy', '.reprise', file)
    await run([ask('Name a river')], '--mode', 'record')

    expect(await json('copy', '.reprise', file, '--replace')).toMatchObject({ replaced: 1 })
    expect(read()[masKey!]).toEqual({ next_step: 'STOP', text: 'From MAS' })
  })
})

describe('mode', () => {
  test('switches a run from inside it', async () => {
    const { options, provider, run } = await project()
    await run([ask('one')])
    const [node, send] = [`'${process.execPath}'`, `echo "$CALLS" | '${process.execPath}' '${SEND_CALLS}'`]
    const script = `${node} '${CLI}' mode && ${node} '${CLI}' mode off && ${send}`
    const env = { ...options.env, CALLS: JSON.stringify([ask('one')]) }
    const { stdout } = await reprise(['run', '--', 'sh', '-c', script], { ...options, env })
    expect(stdout).toMatch(/^read-write\noff\n.*"bypass"/)
    expect(provider.requests).toHaveLength(2)
  })

  test("needs a server's admin token", async () => {
    const token = 'admin-token-0123456789abcdef'
    const { url } = await serve({ env: { REPRISE_ADMIN_TOKEN: token, REPRISE_TOKEN: `user-${token}` } })
    const args = ['mode', 'read', '--url', `${url}/`, '--json']
    expect(await reprise(args)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('REPRISE_ADMIN_TOKEN'),
    })
    expect(JSON.parse((await reprise(args, { env: { REPRISE_ADMIN_TOKEN: token } })).stdout)).toEqual({
      mode: 'read',
    })
  })

  test('says what is wrong when there is no reprise to switch', async () => {
    const other = await listen(
      createServer((_, response) => response.writeHead(307, { location: CLOSED_URL }).end()),
    )
    expect(await reprise(['mode', 'off'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('--url'),
    })
    expect((await reprise(['mode', 'off', '--url', other.url])).stderr).toContain('HTTP 307')
    await other.stop()
    expect((await reprise(['mode', 'off', '--url', other.url])).stderr).toContain('Cannot reach')
  })
})
