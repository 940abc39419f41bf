import { join } from 'node:path'
import { expect, test } from 'vitest'
import { contentsOf, ROOT, start, tempDir } from '../support/index.ts'

test('the demo records, replays in another directory and explains its miss', async () => {
  const TMPDIR = tempDir()
  const demo = start(process.execPath, [join(ROOT, 'examples/demo/demo.mjs')], { env: { TMPDIR } })
  const { status, stdout, stderr } = await demo.finished

  expect(status, stdout + stderr).toBe(0)
  const haikus = Object.entries(contentsOf(TMPDIR)).filter(([path]) => path.endsWith('haiku.txt'))
  expect(haikus).toEqual([
    [expect.stringContaining('first'), expect.stringMatching(/^(.+\n){3}$/)],
    [expect.stringContaining('second'), haikus[0]![1]],
  ])
  expect(stderr).toContain('river')
  expect(stderr).toContain('lake')
})
