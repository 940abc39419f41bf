import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { LoggedCall } from '../../../report/log/calls.ts'
import { ago, count } from '../../../report/text/words.ts'
import { PAGE_SIZE, type RunRow } from '../../views.ts'
import { here } from '../address.ts'
import type { Loaded } from '../data.ts'

interface Parent {
  children?: ComponentChildren
}

export function Empty({ title, children }: Parent & { title: string }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <div>{children}</div>
    </div>
  )
}

export function Notice({ tone = 'plain', children }: Parent & { tone?: 'plain' | 'good' | 'bad' }): VNode {
  return (
    <p class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {typeof children === 'string' ? <Prose text={children} /> : children}
    </p>
  )
}

/** One of our own sentences, whose commands stand in backticks. */
export function Prose({ text }: { text: string }): VNode {
  return <>{text.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? <code>{piece}</code> : piece))}</>
}

/** The error, or a sign of waiting, or nothing once the data is there. */
export function Status({
  of,
  waiting = 'Loading…',
}: {
  of: Loaded<unknown>
  waiting?: string
}): VNode | null {
  if (of.error) return <Notice tone="bad">{of.error}</Notice>
  return of.data ? null : <p class="waiting">{waiting}</p>
}

export function Panel({
  title,
  tools,
  children,
}: Parent & { title: string; tools?: ComponentChildren }): VNode {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  )
}

/** Labelled values, less those that are not known. */
export function Facts({
  of,
  class: look = 'facts',
}: {
  of: [string, ComponentChildren][]
  class?: string
}): VNode {
  return (
    <dl class={look}>
      {of.map(([label, value]) =>
        value ? (
          <div>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  )
}

export function Outcome({ kind }: Pick<LoggedCall, 'kind'>): VNode {
  return <span class={`badge ${kind}`}>{kind}</span>
}

export function RunState({ run }: { run: RunRow }): VNode | null {
  if (run.state === 'running') return <span class="badge live">running</span>
  if (run.state === 'cut-short') return <span class="badge refused">cut short</span>
  return run.exitStatus ? <span class="badge refused">exit {run.exitStatus}</span> : null
}

export function When({ time }: { time: string | number }): VNode {
  // The first `toLocaleString` takes longer than drawing the view.
  return (
    <time onPointerEnter={(event) => (event.currentTarget.title = new Date(time).toLocaleString())}>
      {ago(time)}
    </time>
  )
}

export function Pager({ offset, matching }: { offset: number; matching: number }): VNode | null {
  if (matching <= PAGE_SIZE && offset === 0) return null
  const last = Math.max(0, Math.ceil(matching / PAGE_SIZE) - 1) * PAGE_SIZE
  const link = (label: string, to: number, isPossible: boolean, key?: string): VNode => (
    <Step href={isPossible ? here({ offset: `${to}` }) : undefined} shortcut={key}>
      {label}
    </Step>
  )
  const hasMore = offset + PAGE_SIZE < matching
  return (
    <nav class="steps" aria-label="Pages">
      <span class="dim">
        {offset < matching ? `${count(offset + 1)}–${count(Math.min(matching, offset + PAGE_SIZE))}` : 'none'}{' '}
        of {count(matching)}
      </span>
      {link('First', 0, offset > 0)}
      {link('Previous', Math.min(last, Math.max(0, offset - PAGE_SIZE)), offset > 0, '[')}
      {link('Next', offset + PAGE_SIZE, hasMore, ']')}
      {link('Last', last, hasMore)}
    </nav>
  )
}

export function Step({ href, shortcut, children }: Parent & { href?: string; shortcut?: string }): VNode {
  return href ? (
    <a class="button" href={href} aria-keyshortcuts={shortcut}>
      {children}
    </a>
  ) : (
    <span class="button" aria-disabled="true">
      {children}
    </span>
  )
}

/** Links of which one is current. The key leads to the next. */
export function Tabs({
  of,
  current,
  shortcut,
}: {
  of: [string, string][]
  current: number
  shortcut?: string
}): VNode {
  return (
    <div class="tabs">
      {of.map(([label, href], i) => (
        <a
          href={href}
          aria-current={i === current}
          aria-keyshortcuts={i === (current + 1) % of.length ? shortcut : undefined}
        >
          {label}
        </a>
      ))}
    </div>
  )
}

/** Builds its content only when it is opened. */
export function Fold({ summary, children }: Parent & { summary: ComponentChildren }): VNode {
  const [isOpen, setOpen] = useState(false)
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children}
    </details>
  )
}
