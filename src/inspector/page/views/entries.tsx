import type { VNode } from 'preact'
import { shortId } from '../../../recordings/ids.ts'
import type { EntryRow } from '../../../report/entries/listing.ts'
import { count, counted } from '../../../report/text/words.ts'
import type { EntriesData } from '../../views.ts'
import { here, queryValue, useTitle, withQuery } from '../address.ts'
import { useData } from '../data.ts'
import { Empty, Facts, Pager, Panel, Status, Step, When } from '../parts/common.tsx'

export function EntriesView(): VNode {
  const [text, model, offset] = ['text', 'model', 'offset'].map(queryValue)
  useTitle(text ? `Search for ${text}` : 'Entries')
  const loaded = useData<EntriesData>(withQuery('/entries', { text, model, offset }))
  const waiting = text ? 'Searching every entry…' : 'Reading the cache…'
  if (!loaded.data || loaded.isStale) return <Status of={loaded.isStale ? {} : loaded} waiting={waiting} />
  const { cache, total, matching, entries } = loaded.data
  if (total === 0)
    return (
      <Empty title="This cache is empty">
        <p>
          Nothing is recorded in <code>{cache}</code>. Record a run, or start the inspector on another cache.
        </p>
        <pre>{'reprise run -- npm test\nreprise ui --cache path/to/cache'}</pre>
      </Empty>
    )
  const filters = [text && `“${text}”`, model && `the model ${model}`].filter(Boolean).join(' and ')
  const all = counted(total, 'entry', 'entries')
  const tools = (
    <div class="steps">
      <Pager {...loaded.data} />
      {filters && <Step href="/entries">Show all</Step>}
    </div>
  )
  return (
    <>
      <header class="heading">
        <h1>Entries</h1>
      </header>
      <Facts of={[['Cache', cache]]} />
      <Panel title={filters ? `${count(matching)} of ${all} with ${filters}` : all} tools={tools}>
        {matching === 0 ? (
          <Empty title="No entry matches">
            Search finds an exact phrase, in any letter case, in a request or an answer, or a key by its first
            8 digits.
          </Empty>
        ) : (
          <table>
            <thead>
              <tr>
                <th>Key</th>
                <th>Last message</th>
                <th class="extra">Answer</th>
                <th>Model</th>
                <th class="number extra">Tokens</th>
                <th class="number">Recorded</th>
              </tr>
            </thead>
            <tbody>
              {entries.map((entry) => (
                <EntryLine key={entry.id} entry={entry} />
              ))}
            </tbody>
          </table>
        )}
      </Panel>
    </>
  )
}

function EntryLine({ entry }: { entry: EntryRow }): VNode {
  const { id, prompt, answer, problem, model, usage, recordedAt } = entry
  return (
    <tr>
      <td class="mono dim">{shortId(id)}</td>
      <td class="wide half">
        <a href={`/entries/${id}`} data-row>
          {problem ? (
            <span class="badge refused">unreadable</span>
          ) : (
            prompt || entry.destination || '(no request)'
          )}
        </a>
      </td>
      <td class="wide half extra dim">{problem ?? answer}</td>
      <td class="short">
        {model && (
          <a class="dim" href={here({ model, offset: null })} title="Show only this model">
            {model}
          </a>
        )}
      </td>
      <td class="number extra">{usage && count(usage.input + usage.output)}</td>
      <td class="number dim">{recordedAt && <When time={recordedAt} />}</td>
    </tr>
  )
}
