import { describe } from 'vitest'
import { commandsContract } from './every-store.ts'

describe.each([
  ['a directory', 'answers kept here'],
  ['a MAS file', 'llm_cache.json'],
])('%s', (_, place) => {
  commandsContract(() => place)
})
