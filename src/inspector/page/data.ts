import { useLayoutEffect, useState } from 'preact/hooks'

const POLL_MS = 700
/** A slow answer is asked for less often, so that watching a run never slows it much. */
const REST_PER_WORK = 6
const MOST_KEPT = 30
const LONGEST_KEPT = 500_000
const UNREACHABLE = 'The inspector does not answer. Start it again with `reprise ui`.'

const TOKEN = 'reprise-token'

export interface Loaded<Data> {
  data?: Data | undefined
  error?: string | undefined
}

/** The latest small answers, so that going back shows a view at once and at its old scroll position. */
const recent = new Map<string, string>()

export function wasLoaded(path: string): boolean {
  return recent.has(path)
}

/** Moves the link's token out of the address. Unlike a cookie, this store is closed to servers on other ports. */
export function keepToken(): void {
  const token = /^#([\w-]{32})$/.exec(location.hash)?.[1]
  if (!token) return
  localStorage.setItem(TOKEN, token)
  history.replaceState(null, '', location.pathname + location.search)
}

export async function ask(path: string, init: RequestInit): Promise<string> {
  if (init.method) recent.clear()
  const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN) ?? ''}` }
  const response = await fetch(`/api${path}`, { ...init, headers }).catch(() =>
    Promise.reject(new Error(UNREACHABLE)),
  )
  if (!response.ok) throw new Error(((await response.json()) as { error: string }).error)
  const text = await response.text()
  recent.delete(path)
  if (!init.method && text.length < LONGEST_KEPT) recent.set(path, text)
  for (const old of [...recent.keys()].slice(0, -MOST_KEPT)) recent.delete(old)
  return text
}

/**
 * Loads again whenever `version` changes, and keeps doing so while it is `live`.
 * What is shown stays until its successor is there.
 */
export function useData<Data>(path: string, version?: string): Loaded<Data> & { isStale: boolean } {
  const [state, setState] = useState<Loaded<Data> & { path: string }>(() => ({
    path,
    data: (JSON.parse(recent.get(path) ?? 'null') as Data | null) ?? undefined,
  }))
  useLayoutEffect(() => {
    const controller = new AbortController()
    const { signal } = controller
    const isLive = version === 'live'
    let shown: string | undefined
    let tookBefore = 0
    const load = async (): Promise<void> => {
      const started = performance.now()
      try {
        const text = shown && document.hidden ? shown : await ask(path, { signal })
        if (text !== shown && !signal.aborted) setState({ path, data: JSON.parse(text) as Data })
        shown = text
      } catch (error) {
        shown = undefined
        const { message } = error as Error
        if (!signal.aborted)
          setState((old) => ({
            path,
            data: (isLive || message === UNREACHABLE) && old.path === path ? old.data : undefined,
            error: message,
          }))
      }
      const took = performance.now() - started
      // One slow answer may only have been the first.
      const rest = Math.max(POLL_MS, REST_PER_WORK * Math.min(took, tookBefore))
      tookBefore = took
      if (isLive) setTimeout(() => signal.aborted || void load(), rest)
    }
    void load()
    return () => controller.abort()
  }, [path, version])
  return { ...state, isStale: state.path !== path }
}
