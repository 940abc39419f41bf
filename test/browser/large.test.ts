import { cpSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { rowsOf } from '../../src/inspector/page/diff-rows.ts'
import { indent } from '../../src/inspector/page/indent.ts'
import { logsFolder } from '../../src/report/log/log-files.ts'
import { wordDiff } from '../../src/report/misses/word-diff.ts'
import { openaiChat, type Turn } from '../support/index.ts'
import { expectText, expectTexts, newPage, newProject } from './support.ts'

test('one miss among thousands of calls shows, and going back keeps the place', async () => {
  const project = await newProject()
  const calls = Array.from({ length: 3000 }, (_, i) =>
    openaiChat.request(i === 1776 ? 'The odd one' : 'The usual'),
  )
  const long = await project.run(calls, '--repeats', 'share')
  const { page } = await newPage()
  await page.goto(`${(await project.ui()).url}${long.path}`)
  await page.getByRole('link', { name: 'Last' }).click()
  await expectText(page.getByLabel('Pages')).toContain('2,901–3,000 of 3,000')
  expect(await page.locator('tbody tr').count()).toBe(100)
  expect(await page.locator('.timeline a').count()).toBeLessThanOrEqual(160)

  await page.locator('td [data-row]').last().click()
  await expectTexts(page.locator('h1')).toEqual(['Call 3000'])
  await page.goBack()
  await expect.poll(() => page.evaluate('scrollY'), { timeout: 30_000 }).toBeGreaterThan(2000)
  await page.locator('.timeline a.miss').last().click()
  await expectTexts(page.locator('h1')).toEqual(['Call 1777'])
})

test('every run is listed, the chart holds the latest, and a filter narrows both', async () => {
  const project = await newProject()
  const { id } = await project.run([openaiChat.request('Name a river')])
  const logs = logsFolder(project.env)
  for (let i = 0; i < 59; i++) cpSync(join(logs, id), join(logs, `copy-${i}`), { recursive: true })
  const { page } = await newPage()
  await page.goto((await project.ui()).url)
  await expectTexts(page.locator('tbody tr')).toHaveLength(60)
  expect(await page.locator('.bars a').count()).toBe(40)
  await page.getByLabel('Filter the runs').pressSequentially('COPY-5')
  await page.reload()
  await expectTexts(page.locator('tbody tr')).toHaveLength(10)
  expect(await page.locator('.bars a').count()).toBe(10)
})

test('a huge message and a long history are shown a part at a time', async () => {
  const project = await newProject()
  const history = Array.from(
    { length: 1000 },
    (_, i): Turn => ({ role: i % 2 ? 'assistant' : 'user', text: `Turn ${i}` }),
  )
  const filler = 'all work and no play '.repeat(200_000)
  const request = (word: string) =>
    openaiChat.request([...history, { role: 'user', text: `${filler}${word} ${filler}` }])
  const huge = await project.run([request('needle'), request('thread')])
  const { url } = await project.ui()
  const { page } = await newPage()
  const length = async () => (await page.locator('main').textContent())!.length

  await page.goto(`${url}${huge.path}/calls/2/why`)
  await expectTexts(page.locator('del, ins')).toEqual(['needle', 'thread'])
  expect(await length()).toBeLessThan(5000)

  await page.keyboard.press('w')
  await page.locator('.answer').waitFor()
  expect(await length()).toBeLessThan(5000)
  await page.getByRole('button', { name: 'Show 200 of 995 more messages' }).click()
  await page.getByText('Turn 797', { exact: true }).waitFor()
  await page.getByRole('button', { name: /Show 100,000 of 8,39.* more characters/ }).click()
  await expect.poll(length, { timeout: 30_000 }).toBeGreaterThan(100_000)
})

test("a diff's rows hold both texts whole, and break only between lines", () => {
  const text = fc.array(fc.constantFrom('a', 'bc', ' ', '\n'), { maxLength: 30 }).map((each) => each.join(''))
  const holds = fc.property(text, text, (before, after) => {
    const rows = rowsOf(wordDiff(before, after))
    for (const [whole, other] of [
      [before, 'added'],
      [after, 'removed'],
    ]) {
      const cells = rows.map((row) => row.flatMap((part) => (part.kind === other ? [] : part.text)).join(''))
      expect(cells.join('')).toBe(whole)
      for (const cell of cells.slice(0, -1)) expect(cell).toMatch(/^$|\n$/)
    }
  })
  fc.assert(holds, { seed: 6, numRuns: 500 })
})

test('indented JSON keeps its numbers, order and strings', () => {
  const padding = 'x, {y}: \\" '.repeat(10)
  expect(indent(`{"2":12345678901234567890,"1":[1.0,{}],"text":"${padding}"}`)).toBe(
    `{\n  "2": 12345678901234567890,\n  "1": [\n    1.0,\n    {}\n  ],\n  "text": "${padding}"\n}`,
  )
  expect(indent(`{"cut":"${padding}`)).toBe(`{"cut":"${padding}`)
})
