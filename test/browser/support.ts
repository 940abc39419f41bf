import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { type Browser, type BrowserContextOptions, chromium, type Locator } from 'playwright-core'
import { afterAll, expect } from 'vitest'
import { listRuns } from '../../src/report/log/runs.ts'
import {
  type Call,
  cleanUp,
  type Provider,
  runCalls,
  type Script,
  startProvider,
  startReprise,
  tempDir,
} from '../support/index.ts'

export const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=='
const PATIENCE_MS = 60_000

let launching: Promise<Browser> | undefined
afterAll(async () => (await launching)?.close())

function launch() {
  const places = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'chromium'))
  const executablePath = places.find(existsSync)
  if (!executablePath) throw new Error('These tests need `chromium` on PATH.')
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] })
}

/** A page that notes its script errors and everything that it asks for. */
export async function newPage(options: BrowserContextOptions = {}) {
  const browser = await (launching ??= launch())
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options })
  context.setDefaultTimeout(PATIENCE_MS)
  const page = await context.newPage()
  const errors: string[] = []
  const requested: string[] = []
  page.on('pageerror', (error) => errors.push(error.message))
  page.on('request', (request) => requested.push(request.url()))
  cleanUp(async () => {
    await context.close()
    expect(errors).toEqual([])
  })
  return { page, requested }
}

/** A folder with run logs of its own, in which commands share a provider and a cache. */
export async function newProject(script?: Script, cacheArgs: string[] = []) {
  const provider: Provider = await startProvider(script)
  const options = { provider, cwd: tempDir(), env: { XDG_STATE_HOME: tempDir() } }
  return {
    ...options,
    options,
    cache: join(options.cwd, '.reprise'),
    /** `path` is the run's view. */
    async run(calls: Call[], ...args: string[]) {
      const { answers } = await runCalls(calls, { ...options, args: [...cacheArgs, ...args] })
      const { id } = listRuns({ env: options.env })[0]!
      return { answers, id, path: `/runs/${id}` }
    },
    async ui() {
      const process = startReprise(['ui', '--port', '0', ...cacheArgs], options)
      const [link, url] = await process.printed(/(http:\S+)\/#\S+(?=\s)/)
      return { ...process, url: url!, link }
    },
  }
}

/** Waits for what the matcher asks of the texts of all matching elements. */
export function expectTexts(locator: Locator) {
  return expect.poll(() => locator.allTextContents(), { timeout: PATIENCE_MS })
}

/** Likewise, of all of their text. */
export function expectText(locator: Locator) {
  return expect.poll(async () => (await locator.allInnerTexts()).join('\n'), { timeout: PATIENCE_MS })
}
