// A conversation for a terminal. Recorded text is indented, so that it cannot pass for a heading of ours.

import { oneLine, printable } from '../text/printable.ts'
import { type Style, table } from '../text/terminal.ts'
import { ago, count, counted, duration, excerpt, sizeOf } from '../text/words.ts'
import type { Conversation, Part, ShownEntry, Turn } from './conversation.ts'

const SHORTENED_LENGTH = 2000

export interface TextOptions {
  style: Style
  /** Otherwise a long part of the request shows only its start and end, and a tool only its name. */
  full: boolean
}

/** `draws` are answers to one request, which is shown once. */
export function renderEntries(draws: [ShownEntry, ...ShownEntry[]], options: TextOptions): string {
  const { style } = options
  const [{ key, model, protocol, request, missing, foreign }] = draws
  const facts = [
    ['key', key],
    ['model', model],
    ['protocol', protocol],
    ...(request ? factsOf(request, options) : []),
  ]
  const notes = [
    foreign && 'MAS wrote this entry, and kept no request.',
    missing.length > 0 && 'A part of the request is missing from the cache. `reprise verify` names the file.',
  ]
  return [
    table(facts.flatMap(([name = '', value]) => (value ? [[style.dim(name), oneLine(value)]] : []))),
    ...notes.flatMap((note) => (note ? `${style.yellow(note)}\n` : [])),
    ...(options.full ? (request?.tools ?? []) : []).map(
      ({ name, json }) => `${style.bold(`definition of ${oneLine(name)}`)}\n${indented(json, '  ')}`,
    ),
    ...(request?.turns ?? []).map((turn) => renderTurn(turn, options)),
    ...draws.map((entry) => renderAnswer(entry, draws.length > 1, style)),
  ].join('\n')
}

function factsOf(request: Conversation, { full }: TextOptions): (string | undefined)[][] {
  const { method, destination, headers, sample, settings, tools } = request
  const pairs = settings
    .filter(({ name }) => name !== 'model')
    .map(({ name, json }) => `${name}=${full ? json : excerpt(json, 80)}`)
  return [
    ['request', `${method} ${destination}`],
    ...Object.entries(headers).map(([name, value]) => ['header', `${name}: ${value}`]),
    ['sample', sample],
    ['settings', pairs.join('  ')],
    ['tools', tools.map(({ name }) => name).join(', ')],
  ]
}

function renderTurn({ role, parts }: Turn, options: TextOptions): string {
  return `${options.style.bold(oneLine(role))}\n${renderParts(parts, '  ', options)}`
}

function renderAnswer(entry: ShownEntry, isOneOfMany: boolean, style: Style): string {
  const { draw, recordedAt, run, usage, timing, foreign } = entry
  const facts = [
    !foreign && `recorded ${recordedAt} (${ago(recordedAt)})${run ? ` by ${run}` : ''}`,
    usage && `${count(usage.input)} tokens in, ${count(usage.output)} out`,
    !foreign && duration(timing.totalMs),
    entry.refusal && 'stopped by a content filter',
    entry.edited && 'edited since it was recorded',
  ]
  const title = style.bold(style.green(isOneOfMany || draw > 0 ? `answer, draw ${draw}` : 'answer'))
  const heading = `${title}  ${style.dim(oneLine(facts.filter(Boolean).join('; ')))}`.trimEnd()
  return `${heading}\n${renderParts(entry.answer, '  ', { style, full: true })}`
}

function renderParts(parts: Part[], indent: string, options: TextOptions): string {
  const { style, full } = options
  const block = (text: string, deeper = ''): string =>
    indented(full ? text : shortened(text), indent + deeper)
  const label = (...words: unknown[]): string =>
    `${indent}${style.cyan(`[${oneLine(words.filter(Boolean).join(' '))}]`)}\n`
  const render = (part: Part): string => {
    switch (part.type) {
      case 'text':
        return block(part.text)
      case 'reasoning':
        return label('reasoning') + block(part.text, '  ')
      case 'tool-call':
        return label('tool call', part.name, idOf(part)) + block(part.arguments, '  ')
      case 'tool-result': {
        const title = label(part.isError ? 'tool error' : 'tool result', part.name, idOf(part))
        return title + renderParts(part.parts, `${indent}  `, options)
      }
      case 'media': {
        const size = part.base64 && sizeOf(Buffer.byteLength(part.base64, 'base64'))
        return label(part.kind, part.mediaType, part.name && excerpt(part.name, 200), size)
      }
      case 'other':
        return label(part.name) + block(part.json, '  ')
    }
  }
  return parts.map(render).join('')
}

function idOf({ id }: { id?: string | undefined }): string | undefined {
  return id && `(${id.replace(/^\{\{reprise:(.*)\}\}$/, '$1')})`
}

function shortened(text: string): string {
  if (text.length <= SHORTENED_LENGTH * 1.5) return text
  const gap = `… ${counted(text.length - SHORTENED_LENGTH, 'character')} left out …`
  return `${text.slice(0, SHORTENED_LENGTH / 2)}\n${gap}\n${text.slice(-SHORTENED_LENGTH / 2)}`
}

function indented(text: string, indent: string): string {
  return text && `${printable(text.replaceAll('\r\n', '\n').trimEnd()).replace(/^(?=.)/gm, indent)}\n`
}
