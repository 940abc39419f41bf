import { join } from 'node:path'
import { runnerContract } from '../doors/runners.ts'
import { ROOT } from '../support/index.ts'

// As for an installed package, which Jest does not transform.
const config = JSON.stringify({ transform: {} })

runnerContract({
  extension: 'js',
  header: `
const assert = require('node:assert/strict')
const OpenAI = require('openai')
const cache = require('llm-reprise/testing').useReprise(globalThis)`,
  args: [
    join(ROOT, 'test/clients/jest/node_modules/jest/bin/jest.js'),
    '--maxWorkers=2',
    '--no-cache',
    `--config=${config}`,
  ],
  only: (name) => ['-t', name],
  concurrent: (...bodies) =>
    bodies.map((body, i) => `test.concurrent('${i}', () => cache.test(async () => ${body}))`).join('\n'),
  fakeTimers: 'jest.useFakeTimers()',
})
