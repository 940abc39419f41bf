import type { VNode } from 'preact'
import { shortId } from '../../../recordings/ids.ts'
import { wasStored } from '../../../report/log/calls.ts'
import { consequencesOf, factsOf } from '../../../report/misses/explanation-text.ts'
import { needsExplaining } from '../../../report/misses/follow-on.ts'
import { WHY_UNREPLAYABLE } from '../../../report/report.ts'
import { count, duration } from '../../../report/text/words.ts'
import type { CallData, MissData } from '../../views.ts'
import { callPath, runPath, useTitle } from '../address.ts'
import { useData } from '../data.ts'
import { Facts, Notice, Outcome, Prose, Status, Step, Tabs, When } from '../parts/common.tsx'
import { Transcript } from '../parts/conversation.tsx'
import { Diff } from '../parts/diff.tsx'

export function CallView({ id, number, why }: { id: string; number: string; why: boolean }): VNode {
  const path = `/runs/${id}/calls/${number}`
  const loaded = useData<CallData>(path)
  useTitle(`Call ${number}`)
  if (!loaded.data) return <Status of={loaded} />
  const { run, call, previous, next, entry, cache } = loaded.data
  const { usage, ms } = call
  const request = entry?.request ?? loaded.data.request
  const absence = absenceOf(loaded.data)
  // Entries have addresses only in the cache that the inspector was started on.
  const linkTo = (entryId: string): VNode =>
    call.cache === cache ? (
      <a href={`/entries/${entryId}`} class="mono">
        {shortId(entryId)}
      </a>
    ) : (
      <code title={call.cache}>{shortId(entryId)}</code>
    )
  const tabs: [string, string][] = [
    ['Why it missed', `${path}/why`],
    ['Conversation', path],
  ]
  return (
    <>
      <header class="heading">
        <a href="/">Runs</a>
        <a href={runPath(run.id)} aria-keyshortcuts="u">
          {run.name}
        </a>
        <h1>Call {call.number}</h1>
        <Outcome kind={call.kind} />
        <nav class="steps" aria-label="Calls">
          {needsExplaining(call) && <Tabs of={tabs} current={why ? 0 : 1} shortcut="w" />}
          <Step href={previous && callPath(run.id, previous)} shortcut="[">
            Previous
          </Step>
          <Step href={next && callPath(run.id, next)} shortcut="]">
            Next
          </Step>
        </nav>
      </header>
      <Facts
        of={[
          ['Model', call.model],
          ['Tokens', usage && `${count(usage.input)} in, ${count(usage.output)} out`],
          [call.kind === 'hit' ? 'Recorded in' : 'Took', ms !== undefined && duration(ms)],
          ['Sent', <When time={call.at} />],
          ['In', call.runName !== run.name && call.runName],
          ['Entry', entry && linkTo(entry.id)],
          ['To', `${call.method} ${call.destination}`],
        ]}
      />
      {why ? (
        <Miss path={`${path}/why`} linkTo={linkTo} />
      ) : (
        <>
          {absence && <Notice>{absence}</Notice>}
          {(request ?? entry) && <Transcript request={request} entry={entry} />}
        </>
      )}
    </>
  )
}

/** Why the answer that this call got is not the one on the page, if it is not. */
function absenceOf({ call, entry, problem }: CallData): string | undefined {
  const { kind, notStored, why, detail, at, ms, usage } = call
  if (problem) return problem
  if (entry) {
    const isAlike = entry.timing.totalMs === ms && entry.usage?.output === usage?.output
    const isReplaced = !isAlike && Date.parse(entry.recordedAt) > at
    return isReplaced
      ? 'The entry was recorded again after this call, which may have got another answer.'
      : undefined
  }
  if (call.foreign)
    return 'An entry that MAS wrote answered this call. It is listed under the key that MAS gave it.'
  if (kind === 'hit' || wasStored(call)) return 'The entry of this call is no longer in the cache.'
  if (kind === 'refused') return 'Strict mode refused this call, so it has no answer.'
  const reason = WHY_UNREPLAYABLE[notStored?.why ?? why ?? kind] ?? 'a pipeline step answered'
  const more = notStored?.detail ?? detail
  return `The answer was not stored: ${reason}${more ? ` (${more})` : ''}.`
}

function Miss({ path, linkTo }: { path: string; linkTo: (id: string) => VNode }): VNode {
  const loaded = useData<MissData>(path)
  const miss = loaded.data
  if (!miss) return <Status of={loaded} waiting="Looking for the nearest entry…" />
  const { reason, nearest } = miss
  const lines = [...consequencesOf(miss), ...factsOf(miss).filter(([label]) => label !== 'request')]
  const recorded = nearest && (
    <>
      Nearest entry {linkTo(nearest.id)}, recorded <When time={nearest.recordedAt} />
    </>
  )
  return (
    <>
      <section class={`panel verdict ${miss.call.kind}`} aria-label="Cause">
        <h2>{reason}</h2>
        <Facts class="lines" of={lines.map(([label, text]) => [label, <Prose text={text} />])} />
      </section>
      <Diff of={miss} sides={[recorded, 'This call']} />
    </>
  )
}
