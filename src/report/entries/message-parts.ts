// One message of any protocol, as parts that people can read. Stored requests and missed ones are both
// canonical JSON, so the shapes are told apart by their members. What is not known is shown as its JSON.
import { isString, type Json, JsonObject, stringifyJson } from '../../key/json.ts'
import type { AnswerPart } from '../../protocols/assemble.ts'

export interface MediaPart {
  type: 'media'
  kind: 'image' | 'audio' | 'file'
  /** As the request claims it. */
  mediaType?: string | undefined
  /** A file's name, id or address, where the content is elsewhere. Never fetch it. */
  name?: string | undefined
  base64?: string | undefined
}

export type Part =
  | AnswerPart
  | MediaPart
  | {
      type: 'tool-result'
      id?: string | undefined
      name?: string | undefined
      isError: boolean
      parts: Part[]
    }
  | { type: 'other'; name: string; json: string }

export interface Turn {
  /** `system`, `user`, `assistant`, `tool`, or whatever else the request says. */
  role: string
  parts: Part[]
}

type Value = Json | undefined

/** The first of these members that is set. Google's APIs take each name in snake case too. */
export function member(holder: Value, ...names: string[]): Value {
  if (!(holder instanceof JsonObject)) return undefined
  return names
    .map((name) => holder.get(name) ?? holder.get(name.replace(/[A-Z]/g, '_$&').toLowerCase()))
    .find((value) => value !== undefined && value !== 'null')
}

export function textIn(holder: Value, ...names: string[]): string | undefined {
  const value = member(holder, ...names)
  return isString(value) ? asText(value) : undefined
}

export function itemsOf(value: Value): Json[] {
  return Array.isArray(value) ? value : value === undefined || value === 'null' ? [] : [value]
}

/** A string as it reads, and anything else as JSON. */
function asText(value: Value): string {
  return isString(value) ? (JSON.parse(value) as string) : stringifyJson(value ?? '')
}

export function turnOf(message: Json): Turn {
  const said = textIn(message, 'role')
  const type = textIn(message, 'type') ?? ''
  const isMessage = said !== undefined || type === 'message' || member(message, 'parts') !== undefined
  const parts = isMessage ? messageParts(message) : partsOf(message)
  if (said === 'tool' || said === 'function')
    return { role: 'tool', parts: parts[0]?.type === 'tool-result' ? parts : [toolResult(message, parts)] }
  if (parts.length > 0 && parts.every((part) => part.type === 'tool-result')) return { role: 'tool', parts }
  const isModels = said === 'model' || (!said && /^reasoning$|_call$/.test(type))
  return { role: isModels ? 'assistant' : (said ?? 'user'), parts }
}

function messageParts(message: Json): Part[] {
  const reasoning = textIn(message, 'reasoning_content', 'reasoning', 'thinking')
  return [
    ...(reasoning ? [{ type: 'reasoning', text: reasoning } as const] : []),
    ...partsOf(member(message, 'content', 'parts')),
    ...partsOf(member(message, 'refusal')),
    ...imagesOf(member(message, 'images')),
    ...itemsOf(member(message, 'tool_calls', 'function_call')).map((call) =>
      toolCall(member(call, 'function', 'custom') ?? call, textIn(call, 'id')),
    ),
  ]
}

/** Ollama's are bare base64. */
export function imagesOf(images: Value): Part[] {
  return itemsOf(images).flatMap((image) =>
    isString(image) && !image.startsWith('"data:')
      ? { type: 'media', kind: 'image', base64: asText(image) }
      : media(image, 'image'),
  )
}

export function partsOf(content: Value): Part[] {
  return itemsOf(content).flatMap((block) => {
    if (isString(block)) return block === '""' ? [] : { type: 'text', text: asText(block) }
    return block instanceof JsonObject ? blockParts(block) : other(block)
  })
}

function blockParts(block: JsonObject): Part | Part[] {
  const type = textIn(block, 'type') ?? ''
  if (/^(?:reasoning|thinking|redacted_thinking)$/.test(type) || member(block, 'thought') === 'true') {
    const said = ['thinking', 'text', 'summary', 'content'].flatMap((name) => partsOf(member(block, name)))
    const text = said.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n')
    return { type: 'reasoning', text: text || '(encrypted)' }
  }
  if (type === 'image_generation_call') return imagesOf(member(block, 'result'))
  if (/tool_use$|[_-]call$/.test(type)) return toolCall(block, textIn(block, 'call_id', 'id'))
  if (/tool[_-]result$|_call_output$/.test(type))
    return toolResult(block, partsOf(member(block, 'content', 'output')))
  const call = member(block, 'functionCall')
  if (call) return toolCall(call, textIn(call, 'id'))
  const response = member(block, 'functionResponse')
  if (response) {
    const text = asText(member(response, 'response'))
    return toolResult(response, [{ type: 'text', text }, ...partsOf(member(response, 'parts'))])
  }
  const kind = /image|screenshot/.test(type) ? 'image' : /audio/.test(type) ? 'audio' : undefined
  if (kind || /file$|^document$/.test(type) || member(block, 'inlineData', 'fileData', 'sha256'))
    return media(block, kind)
  const text = member(block, 'text', 'refusal')
  if (isString(text)) return partsOf(text)
  return member(block, 'parts') ? partsOf(member(block, 'parts')) : other(block)
}

function toolCall(call: Json, id: string | undefined): Part {
  const input = member(call, 'arguments', 'input', 'args', 'action', 'operation')
  return { type: 'tool-call', id, name: textIn(call, 'name', 'type'), arguments: asText(input) }
}

function toolResult(holder: Json, parts: Part[]): Part {
  return {
    type: 'tool-result',
    id: textIn(holder, 'tool_call_id', 'toolUseId', 'toolCallId', 'call_id', 'id'),
    name: textIn(holder, 'name', 'tool_name'),
    isError: member(holder, 'isError') === 'true',
    parts,
  }
}

export function media(block: Json, kind?: MediaPart['kind']): Part {
  const holders = ['image_url', 'input_audio', 'file', 'source', 'inlineData', 'attachment']
  const inner = member(block, ...holders) ?? [member(block, 'fileData')].find((each) => !isString(each))
  const source = inner ?? block
  if (textIn(source, 'type') === 'text') return { type: 'text', text: textIn(source, 'data') ?? '' }
  const address = isString(source) ? asText(source) : textIn(source, 'url', 'fileUri', 'file_url')
  const content = textIn(source, 'data', 'file_data', 'b64_json')
  const dataUrl = /^data:([^;,]*)[^,]*;base64,/.exec(content ?? address ?? '')
  const mediaType = dataUrl?.[1] ?? textIn(source, 'mediaType', 'mimeType')
  const claimed = (['image', 'audio'] as const).find((each) => mediaType?.startsWith(`${each}/`))
  return {
    type: 'media',
    kind: kind ?? claimed ?? 'file',
    mediaType,
    name: textIn(source, 'filename', 'name', 'file_id', 'attachmentId') ?? (dataUrl ? undefined : address),
    base64: dataUrl ? dataUrl.input.slice(dataUrl[0].length) : content,
  }
}

function other(value: Json): Part {
  return { type: 'other', name: textIn(value, 'type') ?? 'data', json: stringifyJson(value) }
}
