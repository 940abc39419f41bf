// A provider that keeps a conversation keeps it with the paths of the attempt that recorded it. When an attempt
// replays such turns and then goes live, the model still names those paths, so even its live answer is rebound.
import type { KeyedRequest } from '../key/request.ts'
import type { ResolvedValues, ValueName } from '../key/values.ts'
import { framingOf } from '../protocols/events.ts'
import type { Protocol } from '../protocols/protocol.ts'
import { rebind } from '../protocols/rebinding.ts'
import { type Answer, chunksOf } from '../upstream/exchange.ts'
import type { Run } from './run.ts'
import type { Search } from './search.ts'

const MOST_SPELLINGS = 16

/** A run's own values, followed by those of the other attempts that it has replayed. */
const mixed = new WeakMap<Run, ResolvedValues>()

export function noteReplayed(run: Run, recorded: ResolvedValues): void {
  for (const name of Object.keys(recorded) as ValueName[]) {
    const known = (mixed.get(run) ?? run.values)[name]
    const added = known && recorded[name]?.filter((value) => !known.includes(value))
    if (!known || !added?.length || known.length >= MOST_SPELLINGS) continue
    mixed.set(run, { ...(mixed.get(run) ?? run.values), [name]: [...known, ...added] })
  }
}

/** The values that a live answer may name, if those are more than the run's own. */
export function valuesAtProvider(
  run: Run,
  protocol: Protocol,
  request: KeyedRequest,
): ResolvedValues | undefined {
  const values = mixed.get(run)
  return values && protocol.continues?.(request) ? values : undefined
}

/** Waits for the whole answer, since a path may be split across any of its events. */
export function reboundLive(
  answer: Answer,
  { call, protocol, keyed }: Search,
  values: ResolvedValues,
): Answer {
  if (answer.status !== 200) return answer
  async function* body(): AsyncIterable<Uint8Array> {
    const chunks: Uint8Array[] = []
    for await (const chunk of chunksOf(answer.body)) chunks.push(chunk)
    const framing = framingOf(String(answer.headers['content-type']))
    const recorded = {
      content: Buffer.concat(chunks),
      framing,
      bindings: { values },
      isUnedited: () => false,
    }
    yield Buffer.from(rebind(protocol, recorded, keyed.request, call.run.values))
  }
  return { ...answer, body: body() }
}
