import { expect, test } from 'vitest'
import { reprise, tempDir } from '../support/index.ts'
import { captureStderr, startAttempt } from './in-process.ts'

/** Gives what the attempt printed at its end. */
async function attempt(config: object, runId: string, prompts: string[]) {
  const { ask, dispose } = await startAttempt(config, { env: { RERUN_RUN_ID: runId } })
  const stderr = captureStderr()
  for (const prompt of prompts) await ask(prompt)
  const before = stderr().length
  await dispose()
  return stderr().slice(before)
}

test('the attempts of one run id are summed, and warned of under 20%', async () => {
  const root = tempDir()
  await attempt({ root }, 'earlier-run', ['Known'])
  await attempt({ root }, 'summed-run', ['Known'])

  const atTwenty = await attempt({ root }, 'summed-run', ['A', 'B', 'C', 'D'])
  expect(atTwenty).toContain('0 of 4 calls served')
  expect(atTwenty).not.toContain('Warning')
  expect(await attempt({ root }, 'summed-run', ['E'])).toMatch(
    /^reprise: Warning: Run summed-run, 3 attempts.*\b1 of 6/,
  )

  const runs = JSON.parse((await reprise(['runs', '--json'])).stdout)
  expect(runs.filter(({ id }: any) => id === 'summed-run')).toMatchObject([
    { name: 'dsh', hits: 1, misses: 5 },
  ])
})

test('a strict miss is explained at the end of the attempt, and by `reprise why`', async () => {
  const root = tempDir()
  await attempt({ root }, 'recording', ['Name a river in Europe'])
  const printed = await attempt({ root, mode: 'strict' }, 'strict-run', ['Name a river in Africa'])
  for (const output of [printed, (await reprise(['why', 'strict-run'])).stdout]) {
    expect(output).toMatch(/messages\[0\].*Europe.*Africa/s)
  }
})
