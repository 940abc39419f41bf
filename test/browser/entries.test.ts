import { readFileSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { startSeaweed, startValkey } from '../servers/servers.ts'
import { entryFiles, openaiChat, send } from '../support/index.ts'
import { expectText, expectTexts, newPage, newProject } from './support.ts'

const stores: [string, () => Promise<string[]>][] = [
  ['a directory', async () => []],
  ['a namespace', async () => ['--cache', 'shared', '--namespace', 'team']],
  ['a MAS file', async () => ['--cache', 'cache.json']],
  ['Redis', async () => ['--cache', (await startValkey()).newPlace()]],
  ['S3', async () => ['--cache', (await startSeaweed()).newPlace()]],
]

test.each(stores)('search, and delete after a confirmation, in %s', async (_, cacheArgs) => {
  const project = await newProject([{ text: 'Danube' }, { text: 'Everest' }], await cacheArgs())
  const { url } = await project.ui()
  const calls = [openaiChat.request('Name a river'), openaiChat.request('Name a mountain')]
  const recorded = await project.run(calls)
  const { page } = await newPage()
  await page.goto(`${url}${recorded.path}/calls/2`)
  await expectText(page.locator('.answer')).toContain('Everest')

  await page.getByRole('searchbox').fill('danube')
  await page.keyboard.press('Enter')
  await expectTexts(page.locator('td [data-row]')).toEqual(['Name a river'])
  await page.locator('[data-row]').click()
  await page.getByRole('button', { name: 'Delete…' }).click()
  // The safe choice has the focus.
  await page.keyboard.press('Enter')
  await page.reload()
  await expectText(page.locator('.answer')).toContain('Danube')

  await page.getByRole('button', { name: 'Delete…' }).click()
  await page.getByRole('button', { name: 'Delete', exact: true }).click()
  await expectText(page.getByRole('status')).toContain('Deleted entry')
  await expectTexts(page.locator('td [data-row]')).toEqual(['Name a mountain'])
  const { answers } = await project.run(calls, '--mode', 'strict')
  expect(answers.map(({ status }) => status)).toEqual([400, 200])
  await page.goto(`${url}${recorded.path}/calls/1`)
  await expectText(page.locator('main')).toMatch(/no longer in the cache.*Name a river/s)
})

test('a damaged entry can be deleted, and one of a newer format is left alone', async () => {
  const project = await newProject()
  await project.run([openaiChat.request('One'), openaiChat.request('Two')])
  const [damaged, newer] = entryFiles(project.cache) as [string, string]
  writeFileSync(damaged, '<<<<<<< HEAD')
  writeFileSync(newer, JSON.stringify({ ...JSON.parse(readFileSync(newer, 'utf8')), format: 99 }))
  const { url } = await project.ui()
  const { page } = await newPage()
  const remove = async (file: string) => {
    await page.goto(`${url}/entries/${/[0-9a-f]{64}/.exec(file)![0]}`)
    await page.getByRole('button', { name: 'Delete…' }).click()
    await page.getByRole('button', { name: 'Delete', exact: true }).click()
  }
  await remove(newer)
  await expectText(page.locator('dialog [role=alert]')).toContain('Upgrade llm-reprise')
  await remove(damaged)
  await expectText(page.locator('tbody')).toContain('unreadable')
  expect(entryFiles(project.cache)).toEqual([newer])
})

test('runs still show while their store is down, and the entries say why they do not', async () => {
  const valkey = await startValkey()
  const project = await newProject([], ['--cache', valkey.newPlace()])
  const recorded = await project.run([openaiChat.request('Name a river')])
  const { url } = await project.ui()
  await valkey.kill()
  const { page } = await newPage()
  await page.goto(`${url}${recorded.path}/calls/1`)
  await expectText(page.locator('.transcript')).toContain('Name a river')
  await page.goto(`${url}/entries`)
  await expectText(page.getByRole('alert')).toContain(`127.0.0.1:${valkey.port}`)
  expect(
    (await send(url, { method: 'DELETE', path: `/api/entries/${recorded.answers[0]!.key}` })).status,
  ).toBeGreaterThan(499)
})
