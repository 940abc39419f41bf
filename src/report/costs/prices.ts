// List prices from the data bundled with @pydantic/genai-prices. Nothing is fetched.
import type { Usage } from '../../protocols/protocol.ts'
import type { Sums } from './totals.ts'

export interface Priced {
  destination: string
  protocol?: string | undefined
  model?: string | undefined
  /** The model that the answer named, which tells what a deployment or an alias stands for. */
  answeredBy?: string | undefined
}

/** US dollars for one call. Undefined if the price is unknown, which is never the same as free. */
export type Pricer = (call: Priced, usage: Usage, at?: Date) => number | undefined

type Library = typeof import('@pydantic/genai-prices')

const PROVIDER_OF_PROTOCOL: Record<string, string> = {
  openai: 'openai',
  anthropic: 'anthropic',
  gemini: 'google',
}

let loading: Promise<Pricer> | undefined

/** Takes some tens of milliseconds, once. */
export function loadPrices(): Promise<Pricer> {
  return (loading ??= import('@pydantic/genai-prices').then(
    (library) => (call, usage, at) => priceOf(library, call, usage, at),
  ))
}

/** For calls in one price tier, whose average call therefore prices them all. */
export function priceOfAll(price: Pricer, sums: Priced & Sums, at?: Date): number | undefined {
  const { calls, input, output, cacheRead, cacheWrite } = sums
  const average = {
    input: input / calls,
    output: output / calls,
    cacheRead: cacheRead / calls,
    cacheWrite: cacheWrite / calls,
  }
  const each = price(sums, average, at)
  return each && each * calls
}

function priceOf({ calcPrice }: Library, call: Priced, usage: Usage, timestamp?: Date): number | undefined {
  const family = call.protocol?.split('-')[0] ?? ''
  const cacheRead = usage.cacheRead ?? 0
  const cacheWrite = usage.cacheWrite ?? 0
  const tokens = {
    input_tokens: Math.max(usage.input, cacheRead + cacheWrite),
    output_tokens: usage.output,
    cache_read_tokens: cacheRead,
    cache_write_tokens: cacheWrite,
  }
  for (const model of [call.model, call.answeredBy]) {
    if (!model) continue
    const bare = model.slice(model.lastIndexOf('/') + 1)
    const price = (
      name: string,
      where: { providerApiUrl?: string; providerId?: string },
    ): number | undefined => {
      try {
        const found = calcPrice(tokens, name, { ...where, ...(timestamp && { timestamp }) })
        // A model that is sold by the minute or the image would come out as free.
        const isPerToken = found && Object.keys(found.model_price).some((unit) => unit.endsWith('_mtok'))
        return isPerToken ? found.total_price : undefined
      } catch {
        // The library refuses counts that make no sense, such as negative ones.
        return undefined
      }
    }
    const atProvider = price(model, { providerApiUrl: call.destination })
    if (atProvider !== undefined) return atProvider
    // Behind a gateway, the maker's price is the best guess. A local model shares only its name with the hosted one.
    if (family === 'ollama') continue
    const providerId = PROVIDER_OF_PROTOCOL[family]
    const atMaker = price(bare, {}) ?? (providerId ? price(bare, { providerId }) : undefined)
    if (atMaker !== undefined) return atMaker
  }
  return undefined
}
