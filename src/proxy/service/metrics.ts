import type { ServerResponse } from 'node:http'
import { AggregatorRegistry, collectDefaultMetrics, Registry } from 'prom-client'
import { DURATION_BOUNDS_MS, type KindCounts } from './call-counts.ts'
import type { Service } from './service.ts'

type Labels = Record<string, string>
interface Sample {
  labels: Labels
  value: number
  metricName?: string
}

const DURATION = 'reprise_call_duration_seconds'

/** Gives the function that answers a scrape. */
export function metricsOf(service: Service): (response: ServerResponse) => Promise<void> {
  const ofProcess = new Registry()
  collectDefaultMetrics({ register: ofProcess })
  return async (response) => {
    // Aggregating adds up the samples of sites that have the same namespace.
    const ours = AggregatorRegistry.aggregate([await familiesOf(service)])
    const text = `${await ours.metrics()}\n${await ofProcess.metrics()}`
    response.writeHead(200, { 'content-type': ofProcess.contentType }).end(text)
  }
}

async function familiesOf(service: Service): Promise<object[]> {
  const { admission, counts, refusals } = service
  const calls: Sample[] = []
  const durations: Sample[] = []
  const tokens: Sample[] = []
  const unstored: Sample[] = []
  for (const [site, { kinds, notStored }] of counts) {
    const namespace = site.instance.settings.namespace ?? ''
    unstored.push(...samples(notStored, 'reason', { namespace }))
    for (const [outcome, kind] of kinds) {
      const labels = { namespace, outcome }
      calls.push(...samples(kind.reasons, 'reason', labels))
      durations.push(...histogram(kind, labels))
      tokens.push(
        ...samples(Object.entries({ input: kind.inputTokens, output: kind.outputTokens }), 'side', labels),
      )
    }
  }
  const gauge = (name: string, help: string, value: number): object =>
    family('gauge', name, help, [{ labels: {}, value }])
  return [
    family('counter', 'reprise_calls_total', 'Calls, by outcome and its reason.', calls),
    family('histogram', DURATION, "From a whole request to its answer's end.", durations),
    family('counter', 'reprise_tokens_total', 'Model tokens: saved on a hit, otherwise spent.', tokens),
    family('counter', 'reprise_not_stored_total', 'Misses whose answer was not stored.', unstored),
    family(
      'counter',
      'reprise_refused_requests_total',
      'Requests turned away at the door.',
      samples(refusals, 'code'),
    ),
    gauge('reprise_store_up', 'Whether the store can be read.', Number(await service.isStoreUp())),
    gauge(
      'reprise_requests_in_flight',
      'Requests that were let in and are not yet answered.',
      admission.calls,
    ),
    gauge('reprise_requests_waiting', 'Requests that wait for memory.', admission.waiting.size),
    gauge('reprise_in_flight_bytes', 'Memory set aside for requests in flight.', admission.held),
    gauge('reprise_in_flight_limit_bytes', 'The value of --max-in-flight.', admission.limit),
  ]
}

function family(type: string, name: string, help: string, values: Sample[]): object {
  return { type, name, help, values, aggregator: 'sum' }
}

function samples(counts: Iterable<[string, number]>, label: string, labels?: Labels): Sample[] {
  return [...counts].map(([key, value]) => ({ labels: { ...labels, [label]: key }, value }))
}

function histogram({ durations, totalMs }: KindCounts, labels: Labels): Sample[] {
  let count = 0
  const buckets = durations.map((inBucket, i) => {
    const bound = DURATION_BOUNDS_MS[i]
    const le = bound === undefined ? '+Inf' : `${bound / 1000}`
    return { metricName: `${DURATION}_bucket`, labels: { ...labels, le }, value: (count += inBucket) }
  })
  return [
    ...buckets,
    { metricName: `${DURATION}_sum`, labels, value: totalMs / 1000 },
    { metricName: `${DURATION}_count`, labels, value: count },
  ]
}
