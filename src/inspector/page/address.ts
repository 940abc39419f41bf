// The address bar holds all of a view's state, so every view has a link.
import { useLayoutEffect, useState } from 'preact/hooks'
import type { LoggedCall } from '../../report/log/calls.ts'
import { needsExplaining } from '../../report/misses/follow-on.ts'

type Query = Record<string, string | number | null | undefined>

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []))
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path
}

export function queryValue(name: string): string | undefined {
  return new URLSearchParams(location.search).get(name) ?? undefined
}

/** This view, with some of its query changed. */
export function here(changes: Query): string {
  return withQuery(location.pathname, {
    ...Object.fromEntries(new URLSearchParams(location.search)),
    ...changes,
  })
}

export function runPath(run: string): string {
  return `/runs/${encodeURIComponent(run)}`
}

/** A miss opens on its reason, and any other call on its conversation. */
export function callPath(run: string, call: LoggedCall): string {
  return `${runPath(run)}/calls/${call.number}${needsExplaining(call) ? '/why' : ''}`
}

export function forkPath(a: string, b: string): string {
  return `/fork/${encodeURIComponent(a)}/${encodeURIComponent(b)}`
}

/** `notice` is shown once, at the top of the view. */
export function go(address: string, { replace = false, notice = '' } = {}): void {
  const isNewView = new URL(address, location.href).pathname !== location.pathname
  history[replace ? 'replaceState' : 'pushState'](null, '', address)
  dispatchEvent(new PopStateEvent('popstate', { state: { notice } }))
  if (!isNewView) return
  scrollTo(0, 0)
  document.querySelector('main')?.focus({ preventScroll: true })
}

export function useAddress(): { notice?: string } {
  const [state, setState] = useState({})
  useLayoutEffect(() => {
    addEventListener('popstate', (event) => setState({ ...event.state }))
    addEventListener('click', followLink)
    // Keeps times such as "5 min ago" true.
    setInterval(() => setState((old) => ({ ...old })), 30_000)
  }, [])
  return state
}

function followLink(event: MouseEvent): void {
  const href = (event.target as Element).closest('a')?.getAttribute('href')
  if (!href?.startsWith('/') || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return
  event.preventDefault()
  go(href)
}

export function useTitle(title: string): void {
  useLayoutEffect(() => {
    document.title = `${title} · reprise`
  }, [title])
}
