import { appendFileSync, mkdirSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Call, Step } from '../engine/call.ts'
import { keyCall } from '../engine/keying.ts'
import { codeOf, messageOf } from '../errors.ts'
import { openaiChat } from '../protocols/openai-chat.ts'
import { ascii } from '../recordings/mas-file/json-text.ts'
import { masKey, previewOf, withoutCredentials } from '../recordings/mas-file/preview.ts'

export interface MissLog {
  path: string
  /** What the steps inside the cache put before the preview. */
  prefix: string
  maxBody: number
  warn(this: void, message: string): void
}

/** A call that MAS has no key for is logged under ours, with no preview. */
async function lineFor(call: Call, key: string, { prefix, maxBody }: MissLog): Promise<string> {
  const keyed = call.protocol === openaiChat ? await keyCall(call, openaiChat, maxBody) : undefined
  const preview = keyed && previewOf(keyed.body.text())
  if (!keyed || preview === undefined) return `{"key": "${key}", "preview": ""}\n`
  const shown = ascii(JSON.stringify(prefix + withoutCredentials(preview, keyed.request)))
  return `{"key": "${masKey(preview, prefix)}", "preview": ${shown}}\n`
}

/** Stands just outside a cache, and notes each of its strict misses as MAS does. */
export function missLogStep(log: MissLog): Step {
  return (call, next) =>
    next(call).catch(async (error: unknown) => {
      const { request } = call.trace
      if (codeOf(error) !== 'reprise_miss' || !request) throw error
      try {
        mkdirSync(dirname(log.path), { recursive: true })
        appendFileSync(log.path, await lineFor(call, request.key, log), { mode: 0o600 })
      } catch (failure) {
        log.warn(`The miss log ${log.path} cannot be written: ${messageOf(failure)}`)
      }
      throw error
    })
}
