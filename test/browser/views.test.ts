import { expect, test } from 'vitest'
import { anthropic, type Call, openaiChat, serve, type Turn, wires } from '../support/index.ts'
import { expectText, expectTexts, newPage, newProject, PIXEL } from './support.ts'

const MODEL = 'gpt-4o'
/** At this model's list prices, $0.35. */
const usage = { input: 100_000, output: 10_000 }

/** An agent that reads each of `files` in turn. */
function agent(files: string[]): Call[] {
  const turns: Turn[] = [{ role: 'user', text: 'Fix the build' }]
  const calls = [openaiChat.request([...turns], { model: MODEL })]
  for (const [i, text] of files.entries()) {
    const call = { id: `call_${i}`, name: 'read', input: { file: i } }
    turns.push({ role: 'assistant', toolCalls: [call] }, { role: 'tool', call, text })
    calls.push(openaiChat.request([...turns], { model: MODEL }))
  }
  return calls
}

async function twoVariants() {
  const project = await newProject(() => ({ usage }))
  const baseline = await project.run(agent(['one', 'first line\nthe limit is ten\nlast line', 'three']))
  const variant = await project.run(
    agent(['one', 'first line\nthe limit is twenty\nlast line', 'three', 'four']),
  )
  return { ...(await project.ui()), ...(await newPage()), baseline, variant }
}

test('from the runs to a miss and its nearest entry, by clicks and by links', async () => {
  const { url, page, requested, variant } = await twoVariants()
  await page.goto(url)
  await expectTexts(page.locator('.figures b')).toEqual(['$0.70', '$2.45'])
  await expectText(page.locator('tbody tr').first()).toMatch(/\b5\s+40%\s+\$1\.05\s+\$0\.70/s)
  const heights = await page.locator('.bars i').evaluateAll((bars) => bars.map((bar) => bar.style.height))
  expect(heights.map((height) => Math.round(Number.parseFloat(height)))).toEqual([0, 80, 40, 60])
  await page.getByRole('link', { name: 'Tokens' }).click()
  await page.reload()
  await expectTexts(page.locator('.figures b')).toEqual(['220,000', '770,000'])

  await page.locator('[data-row]').first().click()
  await expectTexts(page.locator('tbody .badge')).toEqual(['hit', 'hit', 'miss', 'miss', 'miss'])
  await expectText(page.locator('.cause')).toMatch(/Call 3: a tool's output changed.*2 later misses follow/s)
  await page.getByRole('link', { name: 'Misses', exact: true }).click()
  await expectTexts(page.locator('tbody td:first-child')).toEqual(['3', '4', '5'])

  await page.locator('.timeline a').nth(2).click()
  expect(page.url()).toBe(`${url}${variant.path}/calls/3/why`)
  await page.reload()
  await expectTexts(page.locator('.removed')).toEqual(['the limit is ten\n'])
  await expectTexts(page.locator('.added')).toEqual(['the limit is twenty\n'])
  await expectTexts(page.locator('del, ins')).toEqual(['ten', 'twenty'])
  const [before, after] = await Promise.all(['del', 'ins'].map((mark) => page.locator(mark).boundingBox()))
  expect(after!.y).toBe(before!.y)
  expect(after!.x).toBeGreaterThan(before!.x + 400)

  await page.locator('.names a').click()
  await expectText(page.locator('.transcript')).toContain('the limit is ten')
  await page.goBack()
  await expectTexts(page.locator('ins')).toEqual(['twenty'])
  expect(requested.filter((address) => !address.startsWith(url))).toEqual([])
})

test('the keyboard alone compares two runs and walks through the calls', async () => {
  const { url, page, baseline, variant } = await twoVariants()
  const press = async (awaited: string, ...keys: string[]) => {
    await page.locator(awaited).first().waitFor()
    for (const key of keys) await page.keyboard.press(key)
  }
  await page.goto(url)
  await press('[data-row]', 'j', 'x', 'j', 'x')
  await press('a:text("Compare")', 'c')
  await expectTexts(page.locator('main h2')).toEqual(["The runs part after 2 calls: a tool's output changed"])
  expect(page.url()).toBe(`${url}/fork/${baseline.id}/${variant.id}`)
  await expectText(page.locator('tbody')).toMatch(
    /A\s+Call 3.*\$0\.70\s+\$0\.00\s+B\s+Call 3.*\$1\.05\s+\$0\.00/s,
  )
  await expectTexts(page.locator('del, ins')).toEqual(['ten', 'twenty'])

  await press('del', 'j', 'j', 'Enter')
  await press('.verdict', 'w')
  await press('.transcript', '[')
  await press('h1:text("Call 2")', 'u')
  await press('.cause', '/')
  await page.keyboard.type('TWENTY\n')
  await expectTexts(page.locator('main h2')).toEqual(['3 of 7 entries with “TWENTY”'])
  await press('tbody', '?')
  await press('dialog[open]', 'Escape', 'r')
  await page.getByRole('region', { name: 'Runs' }).waitFor()

  await page.goto(`${url}/fork/${baseline.id}/${baseline.id}`)
  await expectTexts(page.locator('main h2')).toEqual(['The runs do not part: both made the same 4 requests'])
})

test('empty views say what to do, and then follow a run as it happens', async () => {
  const project = await newProject()
  const ui = await project.ui()
  const { page } = await newPage()
  await page.goto(`${ui.url}/entries`)
  await expectText(page.locator('.empty')).toMatch(/is empty.*reprise ui --cache/s)
  await page.goto(`${ui.url}/runs/gone`)
  await expectText(page.getByRole('alert')).toMatch(/There is no run.*"gone"/)
  await page.goto(ui.url)
  await expectText(page.locator('.empty')).toContain('reprise run -- ')

  const proxy = await serve(project.options)
  await proxy.send(openaiChat.request('Name a river'))
  await expectText(page.locator('tbody')).toMatch(/running.*unknown/s)
  await page.locator('[data-row]').click()
  await expectTexts(page.locator('tbody .badge')).toEqual(['miss'])
  await proxy.send(openaiChat.request('Name a river'))
  await expectTexts(page.locator('tbody .badge')).toEqual(['miss', 'hit'])
  await page.locator('.timeline a.hit').waitFor()
  // The calls load once more when the run ends. That this fails must not empty the table.
  await page.route(/\/api\/runs\/[^/]+\/calls/, (route) => route.abort())
  await proxy.stop()
  await expectTexts(page.locator('.heading .badge')).toEqual([])

  expect((await ui.stop('SIGINT')).status).toBe(0)
  await expectText(page.getByRole('alert').first()).toContain('Start it again with reprise ui')
  await expectTexts(page.locator('tbody .badge')).toEqual(['miss', 'hit'])
})

test('a call of each protocol reads as a conversation, with its tool calls and images', async () => {
  const project = await newProject(() => ({
    text: 'It is red',
    toolCalls: [{ name: 'paint', input: { n: 2 } }],
  }))
  const call = { id: 'call_1', name: 'look', input: { at: 'wall' } }
  const turns: Turn[] = [
    { role: 'user', text: 'Which colour?' },
    { role: 'assistant', toolCalls: [call] },
    { role: 'tool', call, text: 'a red wall' },
  ]
  const content = [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } }]
  const formats = await project.run([
    anthropic.request('', { extra: { messages: [{ role: 'user', content }] } }),
    ...wires.map((wire) => wire.request(turns, { system: 'Be brief', stream: true })),
  ])
  const { page } = await newPage()
  await page.goto(`${(await project.ui()).url}${formats.path}/calls/1`)
  await expect.poll(() => page.locator('img').evaluate((image: any) => image.naturalWidth)).toBe(1)
  for (const number of wires.keys()) {
    await page.goto(new URL(`${number + 2}`, page.url()).href)
    await expectText(page.locator('.turn')).toMatch(
      /system\s+Be brief\s+user\s+Which colour\?\s+assistant.*look.*"wall".*tool.*a red wall.*answer.*It is red/s,
    )
    await expectText(page.locator('.answer .box')).toMatch(/paint.*"n":2/s)
  }
})

test('a call whose answer is not in the cache says so, and an unseen change is drawn', async () => {
  const project = await newProject([
    { text: 'Danube', usage },
    { status: 429, body: '{}' },
    { text: 'Rhine' },
  ])
  const river = openaiChat.request('Name a river of Europe, please')
  const first = await project.run([river, openaiChat.request('Name a hill')])
  const strict = await project.run(
    [openaiChat.request('Name a river of\u00a0Europe, please')],
    '--mode',
    'strict',
  )
  const { url } = await project.ui()
  const { page } = await newPage()
  const expectCall = async (path: string, pattern: RegExp) => {
    await page.goto(url + path)
    await expectText(page.locator('.notice, .transcript, ins')).toMatch(pattern)
  }
  await expectCall(`${strict.path}/calls/1/why`, /^U\+00A0$/)
  await expectCall(`${strict.path}/calls/1`, /Strict mode refused.*Europe, please$/s)
  await expectCall(`${first.path}/calls/2`, /not stored: the provider gave an error.*Name a hill$/s)
  await expectCall(`${first.path}/calls/3`, /has no call 3/)
  await expectCall(`${first.path}/calls/1`, /^request.*Danube$/s)
  await project.run([river], '--mode', 'record')
  await expectCall(`${first.path}/calls/1`, /recorded again after this call.*Rhine$/s)
})

test('the theme follows the system until it is switched, and is remembered', async () => {
  const { url } = await (await newProject()).ui()
  const { page } = await newPage({ colorScheme: 'dark' })
  const red = async () => {
    await page.locator('.empty').waitFor()
    return Number(
      /\d+/.exec(await page.evaluate('getComputedStyle(document.documentElement).backgroundColor')),
    )
  }
  await page.goto(url)
  expect(await red()).toBeLessThan(50)
  await page.keyboard.press('t')
  await page.reload()
  expect(await red()).toBeGreaterThan(200)
})
