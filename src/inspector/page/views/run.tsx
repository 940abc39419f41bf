import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { accountedFor } from '../../../report/misses/explanation-text.ts'
import type { Amounts } from '../../../report/report.ts'
import { count, counted, duration, money, percent } from '../../../report/text/words.ts'
import type { CallRow, CallsData, MissesData, RunData, RunRow } from '../../views.ts'
import { callPath, here, queryValue, runPath, useTitle, withQuery } from '../address.ts'
import { useData } from '../data.ts'
import {
  Empty,
  Facts,
  Notice,
  Outcome,
  Pager,
  Panel,
  RunState,
  Status,
  Step,
  Tabs,
  When,
} from '../parts/common.tsx'
import { LongList } from '../parts/long.tsx'
import { tokensOf } from '../parts/spend-chart.tsx'
import { Legend, Timeline } from '../parts/timeline.tsx'

export function RunView({ id }: { id: string }): VNode {
  const loaded = useData<RunData>(`/runs/${id}`, 'live')
  useTitle(loaded.data?.run.name ?? 'Run')
  if (!loaded.data) return <Status of={loaded} />
  const { run, timeline } = loaded.data
  const isRunning = run.state === 'running'
  const version = isRunning ? 'live' : run.version
  const [first, last] = [timeline[0]?.first ?? 1, timeline.at(-1)?.last ?? 0]
  const notices = [
    !isRunning && run.warning?.message,
    first > 1 && `The log is full, so it no longer has the first ${counted(first - 1, 'call')}.`,
    ...run.unreplayable.map(({ calls, message }) => `${counted(calls, 'call')} will not replay: ${message}.`),
    ...run.advice,
    ...run.notes,
  ]
  return (
    <>
      <Status of={loaded} />
      <header class="heading">
        <a href="/" aria-keyshortcuts="u">
          Runs
        </a>
        <h1>{run.name}</h1>
        <RunState run={run} />
        <div class="steps">
          <Step href={withQuery('/', { with: run.id })}>Compare with…</Step>
        </div>
      </header>
      <Facts
        of={[
          ['Id', <code>{run.id}</code>],
          ['Started', <When time={run.startedAt} />],
          ['Mode', run.mode],
          ['Cache', run.caches.map(({ location }) => location).join(', ')],
        ]}
      />
      {notices.map((text) => text && <Notice>{text}</Notice>)}
      {run.calls === 0 ? (
        isRunning && <Empty title="Waiting for the first call">Calls appear here as they end.</Empty>
      ) : (
        <>
          <Panel title="Timeline" tools={<Legend cells={timeline} />}>
            <div class="spend">
              <Figures run={run} />
              <figure>
                <Timeline run={run.id} cells={timeline} tokens />
                <figcaption>
                  Calls {count(first)} to {count(last)}, in order of arrival. Height shows tokens.
                </figcaption>
              </figure>
            </div>
          </Panel>

          <Calls run={run} version={version} />
        </>
      )}
    </>
  )
}

function Figures({ run }: { run: RunRow }): VNode {
  const side = (amounts: Amounts, look: string): VNode => (
    <>
      <b class={look}>{money(amounts)}</b>
      <small>{counted(tokensOf(amounts), 'token')}</small>
      <small>{duration(amounts.ms)}</small>
    </>
  )
  const served = (
    <>
      <b>{run.servedRate === null ? '–' : percent(run.servedRate)}</b>
      <small>{counted(run.hits, 'hit')}</small>
      <small>{counted(run.calls, 'call')}</small>
    </>
  )
  return (
    <Facts
      class="figures across"
      of={[
        ['Served', served],
        ['Saved', side(run.saved, 'hit')],
        ['Spent', side(run.spent, 'miss')],
      ]}
    />
  )
}

function Misses({ id, version }: { id: string; version: string }): VNode | null {
  const loaded = useData<MissesData>(`${runPath(id)}/misses`, version)
  const { explanations = [], misses = 0 } = loaded.data ?? {}
  if (loaded.data && misses === 0) return null
  const unexplained = misses - accountedFor(explanations)
  return (
    <Panel
      title="Why it missed"
      tools={
        unexplained > 0 && <span class="dim">{count(unexplained)} more: open them from the calls below</span>
      }
    >
      <Status of={loaded} waiting="Looking for the nearest entries…" />
      <LongList of={explanations} what="causes" head={5}>
        {({ call, reason, changes, alike, followers }) => (
          <a key={call.number} class="cause" href={callPath(id, call)} data-row>
            <Outcome kind={call.kind} />
            <span>
              Call {call.number}: {reason}
            </span>
            <code>{changes[0]?.path}</code>
            <span class="dim">
              {[
                alike.length > 0 && `${count(alike.length)} more alike`,
                followers.length > 0 &&
                  counted(followers.length, 'later miss follows', 'later misses follow'),
              ]
                .filter(Boolean)
                .join(', ')}
            </span>
          </a>
        )}
      </LongList>
    </Panel>
  )
}

function Calls({ run, version }: { run: RunRow; version: string }): VNode {
  // Whoever opens a run in progress wants its latest calls, also once it has ended.
  const [follows] = useState(run.state === 'running')
  const only = queryValue('only')
  const offset = queryValue('offset') ?? (follows ? 'end' : undefined)
  const loaded = useData<CallsData>(withQuery(`${runPath(run.id)}/calls`, { only, offset }), version)
  const { calls = [] } = loaded.data ?? {}
  const hasNames = calls.some(({ runName }) => runName && runName !== run.name)
  const tabs: [string, string][] = [
    ['All', here({ only: null, offset: null })],
    ['Misses', here({ only: 'misses', offset: null })],
  ]
  const tools = (
    <div class="steps">
      {loaded.data && <Pager {...loaded.data} />}
      <Tabs of={tabs} current={only ? 1 : 0} shortcut="m" />
    </div>
  )
  return (
    <>
      {/* Explaining takes longer than listing, so it starts second. */}
      {run.misses > 0 && loaded.data && <Misses id={run.id} version={version} />}
      <Panel title="Calls" tools={tools}>
        <Status of={loaded} />
        {calls.length > 0 && (
          <table aria-busy={loaded.isStale}>
            <thead>
              <tr>
                <th class="number">#</th>
                <th>Outcome</th>
                <th>Last message</th>
                {hasNames && <th class="extra">In</th>}
                <th class="extra">Model</th>
                <th class="number">Tokens in</th>
                <th class="number">Out</th>
                <th class="number extra" title="For a hit, as recorded">
                  Provider time
                </th>
                <th class="number extra">At</th>
              </tr>
            </thead>
            <tbody>
              {calls.map((call) => (
                <CallLine key={call.number} run={run} call={call} hasNames={hasNames} />
              ))}
            </tbody>
          </table>
        )}
        {only && loaded.data?.matching === 0 && <Empty title="No call missed" />}
      </Panel>
    </>
  )
}

function CallLine({ run, call, hasNames }: { run: RunRow; call: CallRow; hasNames: boolean }): VNode {
  const { usage, ms, status } = call
  return (
    <tr>
      <td class="number dim">{call.number}</td>
      <td>
        <Outcome kind={call.kind} /> {status && status !== 200 && <span class="badge refused">{status}</span>}
      </td>
      <td class="wide">
        <a href={callPath(run.id, call)} data-row>
          {call.prompt || `${call.method} ${call.destination}`}
        </a>
      </td>
      {hasNames && <td class="extra dim short">{call.runName}</td>}
      <td class="extra dim short">{call.model}</td>
      <td class="number">{usage && count(usage.input)}</td>
      <td class="number">{usage && count(usage.output)}</td>
      <td class="number extra dim">{ms !== undefined && duration(ms)}</td>
      <td class="number extra dim">+{duration(Math.max(0, call.at - Date.parse(run.startedAt)))}</td>
    </tr>
  )
}
