import { describe } from 'vitest'
import { commandsContract } from './every-store.ts'

describe('a directory', () => commandsContract(() => 'answers kept here'))
describe('a MAS file', () => commandsContract(() => 'llm_cache.json'))
