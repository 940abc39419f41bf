import type { VNode } from 'preact'
import { useRef, useState } from 'preact/hooks'
import { shortId } from '../../../recordings/ids.ts'
import { count, duration } from '../../../report/text/words.ts'
import type { EntryData } from '../../views.ts'
import { go, useTitle } from '../address.ts'
import { ask, useData } from '../data.ts'
import { Facts, Notice, Status, When } from '../parts/common.tsx'
import { Transcript } from '../parts/conversation.tsx'

const LEFT_SHARED =
  ' Its earlier turns and long prompts stay in shared files; `reprise prune` removes those that no entry needs.'

export function EntryView({ id }: { id: string }): VNode {
  useTitle(`Entry ${shortId(id)}`)
  const loaded = useData<EntryData>(`/entries/${id}`)
  if (!loaded.data) return <Status of={loaded} />
  const { entry, problem, cache } = loaded.data
  return (
    <>
      <header class="heading">
        <a href="/entries" aria-keyshortcuts="u">
          Entries
        </a>
        <h1 class="mono" title={id}>
          {shortId(id)}
        </h1>
        <Delete id={id} cache={cache} />
      </header>
      {problem && <Notice tone="bad">{problem}</Notice>}
      {entry && (
        <>
          <Facts
            of={[
              ['Model', entry.model],
              ['Tokens', entry.usage && `${count(entry.usage.input)} in, ${count(entry.usage.output)} out`],
              ['Took', duration(entry.timing.totalMs)],
              ['Recorded', entry.recordedAt && <When time={entry.recordedAt} />],
              ['By', entry.run],
              ['To', entry.request && `${entry.request.method} ${entry.request.destination}`],
            ]}
          />
          <Transcript request={entry.request} entry={entry} />
        </>
      )}
    </>
  )
}

function Delete({ id, cache }: { id: string; cache: string }): VNode {
  const dialog = useRef<HTMLDialogElement>(null)
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({})
  const remove = (): void => {
    setState({ isBusy: true })
    ask(`/entries/${id}`, { method: 'DELETE' }).then(
      (text) => {
        const { leftShared } = JSON.parse(text) as { leftShared: boolean }
        go('/entries', {
          replace: true,
          notice: `Deleted entry ${shortId(id)}.${leftShared ? LEFT_SHARED : ''}`,
        })
      },
      (error: Error) => setState({ error: error.message }),
    )
  }
  return (
    <div class="steps">
      <button type="button" onClick={() => dialog.current?.showModal()}>
        Delete…
      </button>
      <dialog ref={dialog} aria-label="Delete this entry?">
        <h2>Delete this entry?</h2>
        <p>
          <code>{shortId(id)}</code> goes from <code>{cache}</code> for good. Its request will miss: strict
          mode refuses it, and other modes pay for a new answer.
        </p>
        {state.error && <Notice tone="bad">{state.error}</Notice>}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="button" class="danger" disabled={state.isBusy} onClick={remove}>
            Delete
          </button>
        </footer>
      </dialog>
    </div>
  )
}
