import { isString, type Json, JsonObject, parseJson } from '../../key/json.ts'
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
  // `JSON.parse` would copy an image that is never looked at.
  return json && excerpt(textIn(parseJson(json)) || json, length)
}

function textIn(value: Json): string {
  if (value instanceof JsonObject)
    return textIn(TEXT_MEMBERS.map((name) => value.get(name)).filter((each) => each !== undefined))
  if (Array.isArray(value)) return value.slice(0, 8).map(textIn).filter(Boolean).join(' ').trim()
  return isString(value) ? (JSON.parse(value) as string) : ''
}
