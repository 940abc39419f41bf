import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { messageOf, RepriseError } from '../errors.ts'
import { asBuffer } from '../key/body.ts'
import { dsh } from '../protocols/dsh.ts'
import type { Settings } from '../setup/settings.ts'
import { type Answer, Client, isWhole } from '../upstream/exchange.ts'
import { adapterOf } from './adapter-settings.ts'
import { type Attempt, openAttempt } from './attempt.ts'
import { usageMatters } from './compaction.ts'
import { type PluginConfig, settingsOf } from './config.ts'
import { Delegation } from './delegation.ts'
import { abortedFinish, failedFinish } from './failures.ts'
import type { Context, NextStream, StreamChunk, StreamRequest } from './host.ts'
import { ADDRESS, bodyOf } from './request-body.ts'

export interface Stats {
  hits: number
  /** Those of strict mode too. */
  misses: number
  /** Hits that reported their recorded usage. Absent if none did. */
  hitsWithUsage?: number
}

/** The service `ctx.rerunCache`. Its life is one attempt. */
export class RerunCache {
  readonly opened: Promise<Attempt>
  private readonly host: Context
  private readonly settings: Settings
  private readonly statsFile: string | undefined
  private readonly counts: Stats = { hits: 0, misses: 0 }
  private readonly clients = new Set<Client>()

  constructor(ctx: Context, { statsFile, ...config }: PluginConfig) {
    this.host = ctx
    this.settings = settingsOf(config)
    this.statsFile = statsFile && resolve(statsFile)
    this.opened = openAttempt(this.settings)
  }

  stats(): Stats {
    return { ...this.counts }
  }

  /** The file is whole by the time this returns, so a caller that exits without waiting loses nothing. */
  async flushStats(): Promise<void> {
    if (!this.statsFile) return
    try {
      mkdirSync(dirname(this.statsFile), { recursive: true })
      writeFileSync(this.statsFile, JSON.stringify(this.counts))
    } catch (error) {
      this.settings.warn(`The stats file was not written: ${messageOf(error)}. Check statsFile.`)
    }
  }

  /** The listener for `llm/stream`. */
  async *serve(request: StreamRequest, next: NextStream): AsyncGenerator<StreamChunk> {
    const { signal } = request
    if (signal?.aborted) return yield abortedFinish()
    const client = new Client()
    const delegation = new Delegation(next)
    // Once the adapter has the call, it answers an abort itself.
    const onAbort = (): void => {
      if (!delegation.started) client.hangUp()
    }
    signal?.addEventListener('abort', onAbort)
    this.clients.add(client)
    let answer: Answer | undefined
    try {
      const attempt = await this.opened
      const { settings, headers } = adapterOf(this.host, request, this.settings.env, attempt.tokenizer)
      const body = bodyOf(request, settings)
      const { send } = delegation
      answer = await attempt.handle({ ...ADDRESS, headers, body, client, protocol: dsh, send })
      const outcome = answer.headers['x-reprise']
      if (outcome === 'hit') this.counts.hits++
      if (outcome === 'miss') this.counts.misses++
      if (answer.error) throw answer.error

      let toolCalls = 0
      for await (const text of textsOf(answer)) {
        for (const line of text.split('\n')) {
          if (!line) continue
          const chunk = delegation.chunkOf(line)
          if (chunk.blockType === 'tool-call') toolCalls++
          const isRecordedUsage = outcome === 'hit' && chunk.type === 'usage'
          if (isRecordedUsage && !(await this.reportsUsage(request, chunk, toolCalls))) continue
          if (client.gone) return yield abortedFinish()
          yield chunk
        }
      }
    } catch (error) {
      if (delegation.thrown) throw delegation.thrown.error
      if (client.gone) return yield abortedFinish()
      if (!(error instanceof RepriseError)) throw error
      yield failedFinish(this.host, request, error, answer)
    } finally {
      signal?.removeEventListener('abort', onAbort)
      this.clients.delete(client)
      client.hangUp()
    }
  }

  /** The host waits only a few seconds for this, so calls in flight are ended rather than awaited. */
  async close(): Promise<void> {
    const attempt = await this.opened.catch(() => undefined)
    if (!attempt) return
    for (const client of this.clients) client.hangUp()
    await this.flushStats()
    await attempt.close()
  }

  private async reportsUsage(
    request: StreamRequest,
    chunk: StreamChunk,
    toolCalls: number,
  ): Promise<boolean> {
    const { usage } = this.settings
    if (usage === 'zero') return true
    if (usage !== 'recorded' && !(await usageMatters(this.host, request, chunk, toolCalls))) return false
    this.counts.hitsWithUsage = (this.counts.hitsWithUsage ?? 0) + 1
    return true
  }
}

/** The engine cuts an answer only between lines. */
async function* textsOf({ body }: Answer): AsyncIterable<string> {
  if (typeof body === 'string') return yield body
  for await (const bytes of isWhole(body) ? [body] : body) yield asBuffer(bytes).toString()
}
