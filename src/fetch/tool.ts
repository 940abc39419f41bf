// Carries one call of a recorded tool to the engine and its result back.
import { text } from 'node:stream/consumers'
import type { Engine } from '../engine/engine.ts'
import type { Run } from '../engine/run.ts'
import { RepriseError } from '../errors.ts'
import { Body } from '../key/body.ts'
import { toolProtocol } from '../protocols/tool.ts'
import { type Answer, Client, chunksOf } from '../upstream/exchange.ts'

export interface ToolCall {
  name: string
  args: unknown[]
  live(): unknown
}

/** Written at once, since the caller may change an argument while the call waits. */
export function toolRequest({ name, args }: ToolCall): Body {
  const given = args.slice(0, args.findLastIndex((each) => each !== undefined) + 1)
  const omitted = given.flatMap((each, index) => (each === undefined ? index : []))
  const request = {
    tool: name,
    arguments: given.map((each) => each ?? null),
    omitted: omitted.length > 0 ? omitted : undefined,
  }
  return Body.from(exactJson(request, `An argument of the tool "${name}"`))
}

/** The tool starts only after the look-up, and must get the arguments that the key has. Call after `toolRequest`. */
export function copyOf<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null || value instanceof AbortSignal) return value
  if (Array.isArray(value)) return value.map(copyOf) as Value
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, copyOf(each)])) as Value
}

export async function callTool(engine: Engine, run: Run, call: ToolCall, body: Body): Promise<unknown> {
  const path = encodeURIComponent(call.name)
  let thrown: { error: unknown } | undefined
  async function send(): Promise<Answer> {
    try {
      const result = exactJson({ value: await call.live() }, `The result of the tool "${call.name}"`)
      return { status: 200, headers: { 'content-type': 'application/json' }, body: result }
    } catch (error) {
      thrown = { error }
      throw error
    }
  }
  const answer = await engine.handle({
    method: 'POST',
    url: `tool:${path}`,
    path,
    headers: {},
    body,
    client: new Client(),
    run,
    protocol: toolProtocol,
    send,
  })
  if (answer.status === 200) {
    // The first caller gets what every replay will get.
    const result = await text(chunksOf(answer.body) as AsyncIterable<Uint8Array>)
    return (JSON.parse(result) as { value?: unknown }).value
  }
  if (thrown) throw thrown.error
  const message = `A pipeline step answered the tool "${call.name}" with the status ${answer.status}.`
  throw answer.error ?? new RepriseError('reprise_tool', message, answer.status)
}

/** Refuses what JSON would lose: two different Maps would otherwise share a key. */
function exactJson(root: object, subject: string): string {
  return JSON.stringify(root, function (this: Record<string, unknown>, name: string, written: unknown) {
    const value = this[name]
    // Frameworks pass one beside a tool's input, and it says nothing about the result.
    if (value instanceof AbortSignal) return undefined
    const lost = lostInJson(value, Array.isArray(this)) ?? (value !== written && 'a toJSON method')
    if (!lost) return written
    const remedy = 'Use only plain objects, arrays, strings, finite numbers, booleans and null.'
    throw new RepriseError('reprise_tool', `${subject} holds ${lost}, which cannot be recorded. ${remedy}`)
  })
}

function lostInJson(value: unknown, inArray: boolean): string | undefined {
  switch (typeof value) {
    case 'string':
    case 'boolean':
      return undefined
    case 'undefined':
      return inArray ? 'undefined in an array' : undefined
    case 'number':
      return Number.isFinite(value) ? undefined : `${value}`
    case 'object': {
      if (value === null || Array.isArray(value)) return undefined
      // Not compared with Object.prototype, of which Jest has two.
      const prototype: unknown = Object.getPrototypeOf(value)
      return prototype && Object.getPrototypeOf(prototype) ? `a ${value.constructor.name}` : undefined
    }
    default:
      return `a ${typeof value}`
  }
}
