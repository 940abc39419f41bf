// What MAS's read and write switches come to, for an `llm_cache` step and for the built-in cache.
import { type Env, meansOn } from './env-values.ts'
import type { CacheParams, RuntimeSpec } from './schemas.ts'

export interface Access {
  read: boolean
  write: boolean
}

export function accessOfStep({ enabled = true, allow_read, allow_write }: CacheParams): Access {
  return { read: allow_read ?? enabled, write: allow_write ?? enabled }
}

export const isStrict = (params: CacheParams): boolean =>
  accessOfStep(params).read && params.raise_on_miss === true

/** Before the flags, which beat all of these. */
export function accessOfBuiltIn(cache: RuntimeSpec['cache'], env: Env): Access {
  const allows = (stated: boolean | null | undefined, variable: string | undefined): boolean =>
    cache?.enabled !== false && (stated ?? (!variable?.trim() || meansOn(variable)))
  return {
    read: allows(cache?.read, env.MAS_LLM_CACHE_READ),
    write: allows(cache?.write, env.MAS_LLM_CACHE_WRITE),
  }
}
