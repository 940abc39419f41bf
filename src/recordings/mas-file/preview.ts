// MAS keys a call by a "preview": its messages and tool names as plain text, and nothing else.
import { sha256 } from '../../key/digest.ts'
import { bodyText, type RequestRecord } from '../../key/request.ts'
import { TOKEN_START, token } from '../../key/tokens.ts'
import type { ValueName } from '../../key/values.ts'
import { type Loose, objectOf, objectsOf } from '../../protocols/loose.ts'
import type { Bindings } from '../../protocols/rebinding.ts'
import { itemsOf, membersOf, pythonJson } from './json-text.ts'

/** Python's white space. JavaScript's lacks U+001C to U+001F and U+0085, and has U+FEFF. */
const SPACE = /[\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]/
const LINE_BREAK = /\r\n|[\n-\r\x1c-\x1e\x85\u2028\u2029]/g
const SYSTEM = '[system]  (single API message; section tags below are text, not roles)'
const TOOLS = '[tools]  (included in API payload)'

export function pythonTrim(text: string): string {
  let start = 0
  let end = text.length
  while (start < end && SPACE.test(text.charAt(start))) start++
  while (end > start && SPACE.test(text.charAt(end - 1))) end--
  return text.slice(start, end)
}

const indented = (text: string): string => `  ${text.replace(LINE_BREAK, '\n  ')}`

const wordOf = (value: unknown): string | undefined =>
  typeof value === 'string' || typeof value === 'number' ? String(value) : undefined

/** Undefined for a message that MAS could not have sent. */
function linesOf(message: Loose, writtenContent: () => string): string[] | undefined {
  const role = wordOf(message.role) || '?'
  const content = message.content ?? ''
  const calls = objectsOf(message.tool_calls)
  if (role === 'tool') {
    if (typeof content !== 'string') return undefined
    return [
      `[tool call_id=${wordOf(message.tool_call_id) || '?'}]`,
      indented(pythonTrim(content) || '(empty)'),
    ]
  }
  if (calls.length > 0) {
    const line = (call: Loose): string =>
      `  id=${wordOf(call.id) ?? 'None'} name=${wordOf(objectOf(call.function).name) ?? 'None'}`
    return ['[assistant tool_calls]', ...calls.map(line)]
  }
  if (typeof content !== 'string' && !Array.isArray(content)) return undefined
  const text = typeof content === 'string' ? pythonTrim(content) : pythonJson(writtenContent())
  return text === '' ? [] : [role === 'system' ? SYSTEM : `[${role}]`, indented(text)]
}

/** `body` is a chat completion request. Undefined if MAS has no key for it. */
export function previewOf(body: string): string | undefined {
  const json = body.trimStart()
  const { messages, tools } = objectOf(JSON.parse(json))
  if (!Array.isArray(messages)) return undefined
  let written: string[] | undefined
  const lines = objectsOf(messages).flatMap((message, i) =>
    linesOf(message, () => {
      written ??= itemsOf(membersOf(json).get('messages') as string)
      return membersOf(written[i]).get('content') as string
    }),
  )
  if (lines.includes(undefined)) return undefined
  const names = objectsOf(tools).map(
    (tool) => wordOf(objectOf(tool.function).name) || wordOf(tool.name) || '?',
  )
  const preview = [
    ...lines,
    ...(names.length > 0 ? [TOOLS] : []),
    ...names.map((name) => `  - ${name}`),
  ].join('\n')
  // Half a surrogate pair has no UTF-8 form, so different previews would share a hash.
  return /\p{Surrogate}/u.test(preview) ? undefined : preview
}

/**
 * A stored request has tokens in place of its call ids and its attempt's values, and MAS hashes the real ones.
 * Where the ids were not kept, the calls get those that MAS mints first.
 */
export function previewOfStored(request: RequestRecord, bindings: Bindings = {}): string | undefined {
  const body = bodyText(request).replace(
    /\{\{reprise:(?:call-(\d+)|(\w+))\}\}/g,
    (whole, call?: string, name?: ValueName) => {
      const real = name
        ? bindings.values?.[name]?.[0]
        : (bindings.history?.[Number(call)] ?? `call_${Number(call) + 1}`)
      return JSON.stringify(real ?? whole).slice(1, -1)
    },
  )
  const preview = previewOf(body)
  return preview?.includes(TOKEN_START) ? undefined : preview
}

/** A preview that is fit to be written to a file. */
export function withoutCredentials(preview: string, request: RequestRecord): string {
  const stored = bodyText(request)
  return stored.includes(token('credential')) ? (previewOf(stored) ?? '') : preview
}

/** The upstream of a call, which later versions of MAS put in its key. */
export interface Route {
  leaf: string
  model: string
  apiBase: string
}

/** `prefix` is a line for each step that stands inside the cache. */
export function masKey(preview: string, prefix = ''): string {
  return sha256(prefix + preview)
}

export function routedKey(preview: string, { leaf, model, apiBase }: Route): string {
  return masKey(preview, `leaf=${leaf}\nmodel=${model}\napi_base=${apiBase}\n`)
}
