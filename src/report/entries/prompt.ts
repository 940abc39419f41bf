import type { RequestRecord } from '../../key/request.ts'
import { excerpt } from '../text/words.ts'

const TEXT_MEMBERS = [
  'content',
  'text',
  'parts',
  'output',
  'input',
  'prompt',
  'query',
  'contents',
  'functionResponse',
]

/** The start of a request's last message, or of its input, by which people can tell it from others. */
export function promptOf({ messages, fields }: RequestRecord, length: number): string | undefined {
  const json = messages.at(-1)?.text ?? fields.find(({ name }) => TEXT_MEMBERS.includes(name))?.text
  return json && excerpt(textIn(JSON.parse(json)) || json, length)
}

function textIn(value: unknown): string {
  if (typeof value === 'string') return value
  if (Array.isArray(value)) return value.slice(0, 8).map(textIn).join(' ').trim()
  if (typeof value !== 'object' || !value) return ''
  return textIn(TEXT_MEMBERS.map((name) => (value as Record<string, unknown>)[name]).filter(Boolean))
}
