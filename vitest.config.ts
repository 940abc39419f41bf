import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'

// A folder listed here needs something installed or started first, or much memory; `.ci/run` runs them.
const withSetUp = ['clients', 'dsh-host', 'servers', 'browser', 'package', 'limits']
const shared = { setupFiles: ['test/support/isolate.ts'], testTimeout: 60_000, hookTimeout: 60_000 }
const notTests = ['**/node_modules/**', '**/fixtures/**']

export default defineConfig({
  test: {
    // Most tests wait on a child process, so there are more workers than a small machine has cores.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      {
        test: {
          ...shared,
          name: 'core',
          include: ['test/**/*.test.ts'],
          exclude: [...notTests, ...withSetUp.map((name) => `test/${name}/**`)],
        },
      },
      ...withSetUp.map((name) => ({
        test: {
          ...shared,
          name,
          include: [`test/${name}/**/*.test.ts`],
          exclude: notTests,
          testTimeout: 240_000,
          hookTimeout: 240_000,
        },
      })),
    ],
  },
})
