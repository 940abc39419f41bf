import { applyEdits, type Edit, visitLiterals } from './edits.ts'
import { type Framing, jsonInPlace, parseEvent, splitEvents } from './events.ts'
import type { Path, Protocol } from './protocol.ts'

/** Sets each count to 0 and removes nothing, since clients throw when usage is missing. */
export function zeroUsage(protocol: Protocol, answer: string, framing: Framing): string {
  const { usageAt } = protocol
  if (!usageAt) return answer
  const names = usageAt.map((path) => `"${path.at(-1)}"`)
  const isUsage = (path: Path): boolean => {
    const skipped = typeof path[0] === 'number' ? 1 : 0
    return usageAt.some((usage) => usage.every((name, i) => name === '*' || path[i + skipped] === name))
  }
  const zeroed = splitEvents(answer, framing).map((event) => {
    if (!names.some((name) => event.includes(name)) || parseEvent(event, framing).data === undefined)
      return event
    const edits: Edit[] = []
    visitLiterals(jsonInPlace(event, framing), (path, start, end) => {
      if (/[-\d]/.test(event[start] as string) && isUsage(path)) edits.push({ start, end, text: '0' })
    })
    return applyEdits(event, edits)
  })
  return zeroed.join('')
}
