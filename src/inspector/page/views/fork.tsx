import type { VNode } from 'preact'
import { count, counted, duration, money } from '../../../report/text/words.ts'
import type { ForkData } from '../../views.ts'
import { callPath, runPath, useTitle } from '../address.ts'
import { useData } from '../data.ts'
import { Notice, Outcome, Panel, Status, Step } from '../parts/common.tsx'
import { Diff } from '../parts/diff.tsx'
import { tokensOf } from '../parts/spend-chart.tsx'
import { Legend, Timeline } from '../parts/timeline.tsx'

const NAMES = ['A', 'B']

export function ForkView({ a, b }: { a: string; b: string }): VNode {
  useTitle('Fork')
  const loaded = useData<ForkData>(`/fork/${a}/${b}`)
  if (!loaded.data) return <Status of={loaded} />
  const { sides, trunk, shared, sharedLater, difference } = loaded.data
  const parting = sides.filter(({ call }) => call)
  const [left, right] = sides.map(({ run, call }, i) => (
    <>
      <b>{NAMES[i]}</b> {call && <a href={callPath(run.id, call)}>call {call.number}</a>} of {run.name}
    </>
  ))
  const cells = [...trunk, ...sides.flatMap(({ timeline }) => timeline)]
  return (
    <>
      <header class="heading">
        <a href="/" aria-keyshortcuts="u">
          Runs
        </a>
        <h1>Fork</h1>
        <div class="steps">
          <Step href={`/fork/${b}/${a}`}>Swap sides</Step>
        </div>
      </header>
      {sides.some(({ partial }) => partial) && (
        <Notice>The earliest calls of a run are no longer in its log, and are not compared.</Notice>
      )}
      <Panel title={verdictOf(loaded.data)} tools={<Legend cells={cells} />}>
        <div class="fork">
          <div class="trunk" style={{ flexGrow: trunk.length }}>
            <p>{counted(shared, 'shared call')}</p>
            <Timeline run={sides[1]?.run.id ?? b} cells={trunk} />
          </div>
          <svg viewBox="0 0 56 120" aria-hidden="true">
            <path d="M0 60C32 60 24 24 56 24M0 60C32 60 24 96 56 96" />
            <circle cx="5" cy="60" r="4" />
          </svg>
          <div
            class="branches"
            style={{ flexGrow: Math.max(...sides.map(({ timeline }) => timeline.length)) }}
          >
            {sides.map(({ run, timeline }, i) => (
              <div>
                <p>
                  <b>{NAMES[i]}</b> <a href={runPath(run.id)}>{run.name}</a> <code>{run.id}</code>
                </p>
                {timeline.length > 0 ? (
                  <Timeline run={run.id} cells={timeline} />
                ) : (
                  <span class="dim">ends here</span>
                )}
              </div>
            ))}
          </div>
        </div>
        {parting.length > 0 && (
          <table>
            <thead>
              <tr>
                <th />
                <th>Parts at</th>
                {['Calls from there', 'Hits', 'Tokens spent', 'Time spent', 'Spent', 'Saved'].map((name) => (
                  <th class="number">{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {sides.map(({ run, call, prompt, after: { calls, hits, spent, saved } }, i) => (
                <tr>
                  <td>
                    <b>{NAMES[i]}</b>
                  </td>
                  <td class="wide">
                    {call && (
                      <a href={callPath(run.id, call)} data-row>
                        Call {call.number} <Outcome kind={call.kind} /> <span class="dim">{prompt}</span>
                      </a>
                    )}
                  </td>
                  {[
                    count(calls),
                    count(hits),
                    count(tokensOf(spent)),
                    duration(spent.ms),
                    money(spent),
                    money(saved),
                  ].map((text) => (
                    <td class="number">{text}</td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Panel>
      {sharedLater > 0 && (
        <Notice>{`Later on, both runs make ${counted(sharedLater, 'more request')} alike.`}</Notice>
      )}
      {parting.length === 2 && !difference && (
        <Notice>A request is in neither its log nor its cache, so the two cannot be compared.</Notice>
      )}
      {difference && <Diff of={difference} sides={[left, right]} />}
    </>
  )
}

function verdictOf({ sides, shared, difference }: ForkData): string {
  const going = NAMES.filter((_, i) => sides[i]?.call)
  if (going.length === 0) return `The runs do not part: both made the same ${counted(shared, 'request')}`
  const how = going.length === 1 ? `only ${going[0]} makes the next call` : difference?.reason
  const start = shared === 0 ? 'The runs part at once' : `The runs part after ${counted(shared, 'call')}`
  return how ? `${start}: ${how}` : start
}
