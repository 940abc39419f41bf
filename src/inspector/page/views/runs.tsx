import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { count, money, percent } from '../../../report/text/words.ts'
import type { RunRow, RunsData } from '../../views.ts'
import { forkPath, go, here, queryValue, runPath, useTitle } from '../address.ts'
import { useData, wasLoaded } from '../data.ts'
import { Empty, Panel, RunState, Status, Step, When } from '../parts/common.tsx'
import { SpendChart } from '../parts/spend-chart.tsx'

export function RunsView(): VNode {
  useTitle('Runs')
  const [wantsAll, setWantsAll] = useState(() => wasLoaded('/runs'))
  const loaded = useData<RunsData>(wantsAll ? '/runs' : '/runs?only=first', 'live')
  const hasData = loaded.data !== undefined
  useEffect(() => setWantsAll((old) => old || hasData), [hasData])
  const [selected, setSelected] = useState(() => [queryValue('with')].filter((id) => id !== undefined))
  const all = loaded.data?.runs
  if (!all) return <Status of={loaded} />
  if (all.length === 0)
    return (
      <>
        <Status of={loaded} />
        <Empty title="No runs yet">
          <p>Put reprise in front of any program that calls an LLM. Its run appears here as it happens.</p>
          <pre>reprise run -- npm test</pre>
          <p>
            A cache that was recorded elsewhere is under <a href="/entries">Entries</a>.
          </p>
        </Empty>
      </>
    )

  const filter = queryValue('filter') ?? ''
  const runs = all.filter(({ id, name, mode, caches }) =>
    [id, name, mode, ...caches.map(({ location }) => location)]
      .join(' ')
      .toLowerCase()
      .includes(filter.toLowerCase()),
  )
  const [later, earlier] = all.filter(({ id }) => selected.includes(id))
  const toggle = (id: string): void =>
    setSelected((old) => (old.includes(id) ? old.filter((each) => each !== id) : [...old.slice(-1), id]))
  const tools = (
    <div class="steps">
      {!earlier && (
        <span class="dim">{later ? 'Select another run' : 'Select two runs'} to see where they part</span>
      )}
      <Step href={earlier && later && forkPath(earlier.id, later.id)} shortcut="c">
        Compare
      </Step>
      <input
        type="search"
        value={filter}
        placeholder="Filter by command or cache"
        aria-label="Filter the runs"
        onInput={(event) => go(here({ filter: event.currentTarget.value }), { replace: true })}
      />
    </div>
  )
  return (
    <>
      <Status of={loaded} />
      <SpendChart runs={runs} />
      <Panel title="Runs" tools={tools}>
        <table>
          <thead>
            <tr>
              <th aria-label="Selected" />
              <th colspan={2}>Command</th>
              <th class="extra">Id</th>
              <th>Started</th>
              <th class="extra">Mode</th>
              <th class="number">Calls</th>
              <th>Served</th>
              <th class="number">Spent</th>
              <th class="number">Saved</th>
            </tr>
          </thead>
          <tbody>
            {runs.map((run) => (
              <RunLine key={run.id} run={run} isSelected={selected.includes(run.id)} onToggle={toggle} />
            ))}
          </tbody>
        </table>
        {runs.length === 0 && <Empty title="No run matches">Shorten the filter, or clear it.</Empty>}
      </Panel>
    </>
  )
}

function RunLine(props: { run: RunRow; isSelected: boolean; onToggle: (id: string) => void }): VNode {
  const { run, isSelected, onToggle } = props
  const shares = { hit: run.hits, miss: run.misses - run.refused, refused: run.refused }
  return (
    <tr>
      <td>
        <input
          type="checkbox"
          checked={isSelected}
          aria-label={`Select ${run.id}`}
          onChange={() => onToggle(run.id)}
        />
      </td>
      <td class="wide">
        <a href={runPath(run.id)} data-row>
          {run.name}
        </a>
      </td>
      <td class="number">
        <RunState run={run} />
      </td>
      <td class="extra dim mono">{run.id}</td>
      <td class="dim">
        <When time={run.startedAt} />
      </td>
      <td class="extra dim">{run.mode}</td>
      <td class="number">{count(run.calls)}</td>
      <td>
        <span class="meter">
          {Object.entries(shares).map(
            ([kind, calls]) => calls > 0 && <i class={kind} style={{ flexGrow: calls }} />,
          )}
        </span>
        {run.servedRate === null ? '–' : percent(run.servedRate)}
      </td>
      <td class="number">{run.spent.calls > 0 ? money(run.spent) : <span class="dim">–</span>}</td>
      <td class="number">{run.saved.calls > 0 ? money(run.saved) : <span class="dim">–</span>}</td>
    </tr>
  )
}
