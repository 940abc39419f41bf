import type { AnswerEvent } from './events.ts'
import type { PieceKind, Protocol } from './protocol.ts'

/** A part of an answer, put together for people to read. */
export type AnswerPart =
  | { type: 'text' | 'reasoning'; text: string }
  | { type: 'tool-call'; id?: string; name?: string; arguments: string }

type Channel = Partial<Record<PieceKind, string>>

export function assemble(protocol: Protocol, events: readonly AnswerEvent[]): AnswerPart[] {
  const channels = new Map<string, Channel>()
  const take = (name: string, kind: PieceKind, text: unknown): void => {
    if (typeof text !== 'string' || text === '') return
    let channel = channels.get(name)
    if (!channel) channels.set(name, (channel = {}))
    // Some servers repeat a call's id and name in every fragment.
    channel[kind] = kind === 'call-id' || kind === 'call-name' ? text : (channel[kind] ?? '') + text
  }
  for (const { data } of events) if (data !== undefined) protocol.pieces?.(data, take)
  return [...channels.values()].flatMap(partsOf)
}

function partsOf({ reasoning, text, ...call }: Channel): AnswerPart[] {
  const parts: AnswerPart[] = []
  if (reasoning) parts.push({ type: 'reasoning', text: reasoning })
  if (text) parts.push({ type: 'text', text })
  if (Object.keys(call).length > 0) {
    const input = call.arguments ?? call.input ?? ''
    parts.push({ type: 'tool-call', id: call['call-id'], name: call['call-name'], arguments: input })
  }
  return parts
}

export function textOfPart(part: AnswerPart): string {
  return part.type === 'tool-call' ? part.arguments : part.text
}
