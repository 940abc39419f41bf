import { render, type VNode } from 'preact'
import { useRef } from 'preact/hooks'
import { go, queryValue, useAddress, withQuery } from './address.ts'
import { keepToken } from './data.ts'
import { KEYS, onKey } from './keyboard.ts'
import { Empty, Notice } from './parts/common.tsx'
import { CallView } from './views/call.tsx'
import { EntriesView } from './views/entries.tsx'
import { EntryView } from './views/entry.tsx'
import { ForkView } from './views/fork.tsx'
import { RunView } from './views/run.tsx'
import { RunsView } from './views/runs.tsx'

const THEME = 'reprise-theme'

function View({ path }: { path: string }): VNode {
  const [section, first, second, number, tab] = path.split('/').filter(Boolean)
  if (section === 'entries') return first ? <EntryView id={first} /> : <EntriesView />
  if (section === 'fork' && first && second) return <ForkView a={first} b={second} />
  if (section !== 'fork' && !second) return first ? <RunView id={first} /> : <RunsView />
  if (first && second === 'calls' && number)
    return <CallView id={first} number={number} why={tab === 'why'} />
  return (
    <Empty title="There is no such view">
      Start again from the <a href="/">runs</a>.
    </Empty>
  )
}

function App(): VNode {
  const { notice } = useAddress()
  const help = useRef<HTMLDialogElement>(null)
  const path = location.pathname
  const inEntries = path.startsWith('/entries')
  return (
    <>
      <header class="top">
        <svg class="logo" viewBox="0 0 16 16" aria-hidden="true">
          <circle cx="3.5" cy="5.5" r="1.6" />
          <circle cx="3.5" cy="10.5" r="1.6" />
          <path d="M7.5 1H9v14H7.5zM10.5 1H14v14h-3.5z" />
        </svg>
        <strong>reprise</strong>
        <nav aria-label="Sections">
          <a href="/" aria-current={!inEntries} aria-keyshortcuts="r">
            Runs
          </a>
          <a href="/entries" aria-current={inEntries} aria-keyshortcuts="e">
            Entries
          </a>
        </nav>
        <form role="search" onSubmit={search}>
          <input
            key={queryValue('text')}
            type="search"
            name="text"
            defaultValue={queryValue('text')}
            placeholder="Search prompts, answers and keys"
            aria-label="Search the entries"
            aria-keyshortcuts="/"
            autocomplete="off"
          />
          <kbd>/</kbd>
        </form>
        <button type="button" class="quiet" aria-keyshortcuts="t" onClick={switchTheme}>
          Theme
        </button>
        <button type="button" class="quiet" aria-keyshortcuts="?" onClick={() => help.current?.showModal()}>
          Keys
        </button>
      </header>
      <main tabindex={-1}>
        {notice && <Notice tone="good">{notice}</Notice>}
        <View key={path} path={path} />
      </main>
      <dialog ref={help} aria-label="Keys">
        <h2>Keys</h2>
        <dl class="keys">
          {KEYS.map(([keys, meaning]) => (
            <>
              <dt>
                {keys.split(' ').map((key) => (
                  <kbd>{key}</kbd>
                ))}
              </dt>
              <dd>{meaning}</dd>
            </>
          ))}
        </dl>
        <footer>
          <button type="button" onClick={() => help.current?.close()}>
            Close
          </button>
        </footer>
      </dialog>
    </>
  )
}

function search(event: SubmitEvent): void {
  event.preventDefault()
  const input = (event.target as HTMLFormElement).elements[0] as HTMLInputElement
  input.blur()
  go(withQuery('/entries', { text: input.value.trim(), model: queryValue('model') }))
}

/** Switching back to the system's theme follows the system again. */
function switchTheme(): void {
  const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark'
  localStorage.setItem(THEME, localStorage.getItem(THEME) === other ? '' : other)
  applyTheme()
}

function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? ''
}

applyTheme()
keepToken()
addEventListener('hashchange', keepToken)
addEventListener('keydown', onKey)
render(<App />, document.body.appendChild(document.createElement('div')))
