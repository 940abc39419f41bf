import { expect, test } from 'vitest'
import { contentsOf, openaiChat } from '../support/index.ts'
import { ask, chat, project } from './project.ts'

/** What the commands must do on any kind of cache. */
export function commandsContract(newPlace: () => string) {
  test('entries can be listed, searched, read, counted and removed', async () => {
    const { cli, json, ids, run } = await project({
      cache: newPlace(),
      script: [{ text: 'Danube' }, { text: 'Rhine' }, { text: 'Naïve 東京' }],
    })
    const river = ask('Name a river', 'gpt-4o')
    const [key, , talk] = (await run([river, river, chat('Tell me of\n"Oaks"', 'And then?')])).keys as [
      string,
      string,
      string,
    ]

    expect(await ids()).toEqual([key, `${key}-1`, talk].sort())
    expect(await ids('--text', 'of\n"oaks')).toEqual([talk])
    expect((await cli('show', key.slice(0, 6))).stdout).toMatch(
      /Name a river.*draw 0.*Danube.*draw 1.*Rhine/s,
    )
    expect((await cli('show', talk)).stdout).toMatch(/"Oaks".*Go on\..*And then\?.*Naïve 東京/s)
    const stats = await json('stats')
    expect(stats).toMatchObject({ entries: 3, laterDraws: 1, sharedFiles: 1 })
    // At $2.50 and $10 for a million tokens.
    expect(stats.models[0]).toMatchObject({
      model: 'gpt-4o',
      entries: 2,
      inputTokens: 240,
      dollars: expect.closeTo(0.0012, 6),
    })

    expect((await cli('rm', key.slice(0, 6))).status).toBe(0)
    expect(await ids()).toEqual([talk])
  })

  test('a prune previews, then removes only what a run did not use', async () => {
    const { cli, json, ids, run, expectToReplay } = await project({ cache: newPlace() })
    const used = [ask('one'), chat('a', 'b'), chat('a', 'b', 'c')]
    const { keys } = await run([...used, chat('a', 'x', 'y'), chat('p', 'q')])
    const { id } = await run(used)

    const preview = await json('prune', '--unused', id)
    expect(preview).toMatchObject({ removed: false, entries: 2, sharedFiles: 2, before: { entries: 5 } })
    expect(preview.ids.sort()).toEqual(keys.slice(3).sort())
    expect(await ids()).toHaveLength(5)

    expect((await cli('prune', '--unused', id, '--yes')).stdout).toMatch(
      /Removed 2 of 5 entries and 2 shared files/,
    )
    expect(await json('stats')).toMatchObject({
      entries: 3,
      sharedFiles: 2,
      bytes: { total: preview.before.bytes - preview.bytes },
    })
    await expectToReplay(used)
  })

  test('a copy there and back gives the same files, and a second one does nothing', async () => {
    const place = newPlace()
    const { cli, json, run, cache, cwd, expectToReplay } = await project()
    const tools = [{ type: 'function', function: { name: 'look', description: 'naïve '.repeat(500) } }]
    const calls = [
      ask('東京'),
      ask('東京'),
      chat('a', 'b', 'c'),
      openaiChat.request('Look', { stream: true, extra: { tools } }),
    ]
    const { answers } = await run(calls)

    expect(await json('copy', '.reprise', place)).toMatchObject({ copied: 4, notCopied: [] })
    expect(await expectToReplay(calls, '--cache', place)).toEqual(answers.map(({ text }) => text))
    expect(await json('copy', '.reprise', place)).toMatchObject({ copied: 0, same: 4, sharedFiles: 0 })
    expect((await cli('copy', place, 'back')).status).toBe(0)
    for (const shelf of ['answers', 'shared'])
      expect(Object.values(contentsOf(`${cwd}/back/${shelf}`))).toEqual(
        Object.values(contentsOf(`${cache}/${shelf}`)),
      )
  })

  test('a copy replaces another answer only when told to', async () => {
    const place = newPlace()
    const { cli, run, expectToReplay } = await project({ script: [{ text: 'ours' }, { text: 'theirs' }] })
    const calls = [chat('a', 'b')]
    const { keys } = await run(calls)
    await run(calls, '--cache', place)
    const answer = async () => openaiChat.textOf((await expectToReplay(calls, '--cache', place))[0]!)

    const refused = await cli('copy', '.reprise', place)
    expect([refused.status, refused.stdout]).toEqual([1, expect.stringContaining(keys[0]!.slice(0, 12))])
    expect((await cli('copy', '.reprise', place, '--keep')).status).toBe(0)
    expect(await answer()).toBe('theirs')
    expect((await cli('copy', '.reprise', place, '--replace')).status).toBe(0)
    expect(await answer()).toBe('ours')
  })
}
