// One recorded answer. docs/format.md describes each member.
import { messageOf, RepriseError } from '../errors.ts'
import { alike, aNumber, anObject, aText, listOf, optional } from '../fits.ts'
import { sha256 } from '../key/digest.ts'
import { type AnswerPart, textOfPart } from '../protocols/assemble.ts'
import type { Usage } from '../protocols/protocol.ts'
import { areBindings, type Bindings } from '../protocols/rebinding.ts'
import { isPacked, type PackedEvents } from './packing.ts'
import { unpack } from './unpacking.ts'

export const FORMAT = 1

export interface Timing {
  firstByteMs: number
  totalMs: number
}

export type AnswerBytes =
  | { events: PackedEvents[] }
  | { text: string }
  | { base64: string }
  /** A long `text`, as it is read for a hit. Never stored. */
  | { utf8: Buffer }

export interface Entry {
  protocol: string
  key: string
  draw: number
  /** ISO 8601. */
  recordedAt: string
  model?: string | undefined
  /** The name of the run that recorded it. */
  run?: string | undefined
  /** The id that the runs of the recording command shared. */
  command?: string | undefined
  /** Written in `record` mode. */
  refreshed?: boolean | undefined
  status: number
  contentType: string
  /** Whole, but stopped by a content filter. */
  refusal?: boolean | undefined
  usage?: Usage | undefined
  timing: Timing
  assembled?: AnswerPart[] | undefined
  bindings?: Bindings | undefined
  answer: AnswerBytes
  /** Of the answer as recorded. */
  checksum: string
  /** Written by another program, and matched on less than the whole request. Never stored. */
  foreign?: boolean
}

export function entryId(key: string, draw: number): string {
  return draw === 0 ? key : `${key}-${draw}`
}

export function contentOf(answer: AnswerBytes): string | Buffer {
  if ('events' in answer) return unpack(answer.events)
  if ('text' in answer) return answer.text
  return 'base64' in answer ? Buffer.from(answer.base64, 'base64') : answer.utf8
}

export function checksumOf(content: string | Uint8Array): string {
  return sha256(content).slice(0, 16)
}

export class DamagedEntry extends RepriseError {
  override name = 'DamagedEntry'

  constructor(place: string, cause: string) {
    const remedy = 'Restore it from version control, or record it again.'
    super('reprise_damaged', `The entry ${place} is damaged: ${cause}. ${remedy}`)
  }
}

export class NewerFormat extends RepriseError {
  override name = 'NewerFormat'

  constructor(place: string, format: number) {
    const remedy = 'It was left alone. Upgrade llm-reprise to use it.'
    super(
      'reprise_newer_format',
      `The entry ${place} has format ${format}, and this release reads ${FORMAT}. ${remedy}`,
    )
  }
}

/** Drops a byte order mark, and refuses bytes that are not UTF-8. */
const utf8 = new TextDecoder('utf-8', { fatal: true })

export function fileText(bytes: Uint8Array): string {
  return utf8.decode(bytes)
}

/** `place` names the entry in an error. */
export function decodeEntry(bytes: Uint8Array, id: string, place: () => string): Entry {
  let file: (Entry & { format?: unknown }) | null
  try {
    file = JSON.parse(fileText(bytes)) as typeof file
  } catch (error) {
    throw new DamagedEntry(place(), error instanceof SyntaxError ? 'it is not whole JSON' : messageOf(error))
  }
  if (typeof file?.format === 'number' && file.format > FORMAT) throw new NewerFormat(place(), file.format)
  const flaw = file?.format === FORMAT ? flawOf(file, id) : 'it has no format number'
  if (flaw) throw new DamagedEntry(place(), flaw)
  return file as Entry
}

const anyText = optional(aText)
export const aUsage = anObject({
  ...alike(aNumber, 'input', 'output'),
  ...alike(optional(aNumber), 'cacheRead', 'cacheWrite', 'reasoning'),
})
const MEMBERS = Object.entries({
  ...alike(aText, 'key', 'protocol'),
  ...alike(anyText, 'model', 'run'),
  draw: aNumber,
  timing: anObject(alike(aNumber, 'firstByteMs', 'totalMs')),
  usage: optional(aUsage),
  assembled: optional(
    listOf(
      (part) =>
        anObject({ ...alike(anyText, 'id', 'name'), type: aText })(part) &&
        aText(textOfPart(part as AnswerPart)),
    ),
  ),
})

export function flawOf(entry: Entry, id: string): string | undefined {
  for (const [name, check] of MEMBERS)
    if (!check(entry[name as keyof Entry])) return `its ${name} is not valid`
  if (entryId(entry.key, entry.draw) !== id) return 'it belongs under another name'
  if (entry.status !== 200) return 'its status is not 200'
  if (!isHeaderText(entry.contentType)) return 'its contentType is not valid'
  if (!isHeaderText(entry.recordedAt)) return 'its recordedAt is not valid'
  if (entry.bindings !== undefined && !areBindings(entry.bindings)) return 'its bindings are not valid'
  const { events, text, base64 } = (entry.answer ?? {}) as Record<string, unknown>
  const whole = Array.isArray(events)
    ? events.every(isPacked)
    : events === undefined && typeof (text === undefined ? base64 : text) === 'string'
  return whole ? undefined : 'it has no answer'
}

function isHeaderText(value: unknown): boolean {
  return typeof value === 'string' && /^[\t\x20-\x7e\x80-\xff]*$/.test(value)
}
