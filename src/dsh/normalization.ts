// The helpers that `dsh-rerun-llm-cache` exports, on our tokens and our key.
import { splitRequest } from '../key/address.ts'
import { RequestReader } from '../key/reader.ts'
import { Tokenizer, token } from '../key/tokens.ts'
import {
  type Environment,
  type ResolvedValues,
  resolveValues,
  VALUE_NAMES,
  valuesFromEnvironment,
} from '../key/values.ts'
import { dsh } from '../protocols/dsh.ts'
import type { StreamRequest } from './host.ts'
import { ADDRESS, bodyOf } from './request-body.ts'

export interface Normalization {
  readonly replacements: readonly { readonly from: string; readonly to: string }[]
}

export const NO_NORMALIZATION: Normalization = { replacements: [] }

/** Each of an attempt's values, with its token. */
export function attemptNormalization(env: Environment = process.env, cwd = process.cwd()): Normalization {
  const given = valuesFromEnvironment(env)
  const values = resolveValues({ ...given, workspace: given.workspace ?? (given.runId && cwd) })
  const replacements = VALUE_NAMES.flatMap(
    (name) => values[name]?.map((from) => ({ from, to: token(name) })) ?? [],
  )
  return { replacements }
}

function tokenizerOf({ replacements }: Normalization): Tokenizer {
  const values: ResolvedValues = {}
  for (const { from, to } of replacements) {
    const name = VALUE_NAMES.find((each) => token(each) === to)
    if (!name) throw new TypeError(`${to} is no attempt value. Use the result of attemptNormalization().`)
    values[name] = [...(values[name] ?? []), from]
  }
  return new Tokenizer(values, [])
}

/** A copy of a JSON value, with tokens in its strings. */
export function normalizeForKey(value: unknown, normalization: Normalization): unknown {
  const tokenizer = tokenizerOf(normalization)
  const text = JSON.stringify(value, (_, each: unknown) =>
    typeof each === 'string' ? tokenizer.text(each) : each,
  )
  return text && JSON.parse(text)
}

/** The key of the request alone. That of an entry also covers the sample and the adapter's settings. */
export function cacheKey(request: StreamRequest, normalization = NO_NORMALIZATION): string {
  const { address } = splitRequest(ADDRESS.method, ADDRESS.url, {})
  return new RequestReader().read(address, bodyOf(request), dsh.request, tokenizerOf(normalization)).key
}
