import type { VNode } from 'preact'
import type { Amounts } from '../../../report/report.ts'
import { count, counted, dollars, duration, money } from '../../../report/text/words.ts'
import type { RunRow } from '../../views.ts'
import { here, queryValue, runPath } from '../address.ts'
import { Facts, Panel, Tabs } from './common.tsx'

const MOST_BARS = 40
const MOST_LABELS = 10

export const tokensOf = ({ inputTokens, outputTokens }: Amounts): number => inputTokens + outputTokens

const MEASURES = [
  { name: 'Money', of: (each: Amounts) => each.dollars ?? 0, scale: dollars },
  { name: 'Tokens', of: tokensOf, scale: count },
  { name: 'Time', of: (each: Amounts) => each.ms, scale: duration },
] as const

/** `runs` has the latest first. */
export function SpendChart({ runs }: { runs: RunRow[] }): VNode {
  const shown = runs.slice(0, MOST_BARS).reverse()
  const [saved, spent] = [sum(shown.map((run) => run.saved)), sum(shown.map((run) => run.spent))]
  const usual = MEASURES[saved.dollars || spent.dollars ? 0 : 1]
  const measure = MEASURES.find(({ name }) => name.toLowerCase() === queryValue('measure')) ?? usual
  const isMoney = measure === MEASURES[0]
  const text = (amounts: Amounts): string => (isMoney ? money(amounts) : measure.scale(measure.of(amounts)))
  const most = Math.max(...shown.map((run) => measure.of(run.saved) + measure.of(run.spent)))
  const height = (amounts: Amounts): string => `${(100 * measure.of(amounts)) / (most || 1)}%`
  const tabs = MEASURES.map(({ name }): [string, string] => [name, here({ measure: name.toLowerCase() })])
  return (
    <Panel title="Spent and saved" tools={<Tabs of={tabs} current={MEASURES.indexOf(measure)} />}>
      <div class="spend">
        <Facts
          class="figures"
          of={[
            ['Saved by hits', <b class="hit">{text(saved)}</b>],
            ['Spent at providers', <b class="miss">{text(spent)}</b>],
          ]}
        />
        <figure>
          <div class="bars" data-top={measure.scale(most)}>
            {shown.map((run, i) => (
              <a
                href={runPath(run.id)}
                tabindex={-1}
                title={`${run.name}\nsaved ${text(run.saved)}, spent ${text(run.spent)}`}
              >
                {isMoney && run.saved.unpriced + run.spent.unpriced > 0 && <small>?</small>}
                <i class="hit" style={{ height: height(run.saved) }} />
                <i class="miss" style={{ height: height(run.spent) }} />
                {(shown.length - 1 - i) % Math.ceil(shown.length / MOST_LABELS) === 0 && (
                  <time>{clockOf(run.startedAt)}</time>
                )}
              </a>
            ))}
          </div>
          <figcaption>
            {shown.length < runs.length && 'The latest '}
            {counted(shown.length, 'run')}, oldest first.
            {isMoney && ' List prices'}
            {isMoney && (saved.unpriced + spent.unpriced > 0 ? '; ? marks calls with no known price.' : '.')}
          </figcaption>
        </figure>
      </div>
    </Panel>
  )
}

/** The time if it is today's, and otherwise the day. */
function clockOf(time: string): string {
  const date = new Date(time)
  return date.toDateString() === new Date().toDateString()
    ? date.toTimeString().slice(0, 5)
    : date.toLocaleDateString('en', { month: 'short', day: 'numeric' })
}

function sum(parts: Amounts[]): Amounts {
  const total = (name: keyof Amounts): number => parts.reduce((so, part) => so + (part[name] ?? 0), 0)
  const [calls, unpriced] = [total('calls'), total('unpriced')]
  return {
    calls,
    unpriced,
    dollars: calls > 0 && unpriced === calls ? null : total('dollars'),
    inputTokens: total('inputTokens'),
    outputTokens: total('outputTokens'),
    ms: total('ms'),
  }
}
