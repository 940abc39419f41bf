// From a whole answer to an entry.
import type { Tokenizer } from '../key/tokens.ts'
import { type AnswerPart, assemble, textOfPart } from '../protocols/assemble.ts'
import type { ParsedAnswer } from '../protocols/protocol.ts'
import { bindingsOf } from '../protocols/rebinding.ts'
import { type AnswerBytes, checksumOf, contentOf, type Entry } from '../recordings/entry.ts'
import { pack } from '../recordings/packing.ts'
import { valuesAtProvider } from './kept-history.ts'
import { modelOf } from './keying.ts'
import type { Candidate } from './live.ts'
import type { Search } from './search.ts'

/** Undefined if the answer holds a credential. */
export function entryFor(
  { answer, verdict, timing }: Candidate,
  search: Search,
  draw: number,
): Entry | undefined {
  const { protocol, keyed, mode } = search
  const { run } = search.call
  const { request, tokenizer } = keyed
  const bytes = bytesOf(answer)
  const content = contentOf(bytes)
  const assembled = assemble(protocol, answer.events)
  if (holdsCredential(content, assembled, tokenizer)) return undefined
  return {
    protocol: protocol.name,
    key: request.key,
    draw,
    recordedAt: new Date().toISOString(),
    model: modelOf(protocol, request) ?? verdict.model,
    run: run.name && tokenizer.text(run.name),
    command: run.parent && run.command,
    refreshed: mode === 'record',
    status: 200,
    contentType: answer.contentType,
    refusal: verdict.refusal,
    usage: verdict.usage,
    timing,
    assembled,
    bindings: bindingsOf(
      protocol,
      answer,
      assembled,
      request,
      valuesAtProvider(run, protocol, request) ?? run.values,
    ),
    answer: bytes,
    checksum: checksumOf(content),
  }
}

function bytesOf({ binary, framing, events }: ParsedAnswer): AnswerBytes {
  if (binary) return { base64: binary.toString('base64') }
  return framing === 'whole'
    ? { text: events[0]?.text ?? '' }
    : { events: pack(events.map((event) => event.text)) }
}

/** The assembled parts show one that a stream splits across events. */
function holdsCredential(content: string | Buffer, parts: AnswerPart[], tokenizer: Tokenizer): boolean {
  const text = typeof content === 'string' ? content : content.toString('latin1')
  return [text, ...parts.map(textOfPart)].some((each) => tokenizer.holdsCredential(each))
}
