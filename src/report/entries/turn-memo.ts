import { LRUCache } from 'lru-cache'
import type { Turn, TurnMemo } from '../../recordings/recordings.ts'

const MOST_CHARACTERS = 64 * 2 ** 20
const OVERHEAD = 200

/** Without it, reading a conversation's entries would read each turn once for every entry after it. */
export function turnMemo(): TurnMemo {
  return new LRUCache<string, Turn>({
    maxSize: MOST_CHARACTERS,
    sizeCalculation: ({ messages }) =>
      messages.reduce((sum, { text }) => sum + text.length + OVERHEAD, OVERHEAD),
  })
}
