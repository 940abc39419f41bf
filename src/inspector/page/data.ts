import { useLayoutEffect, useState } from 'preact/hooks'

const POLL_MS = 700
/** A slow answer is asked for less often, so that watching a run never slows it much. */
const REST_PER_WORK = 6
const UNREACHABLE = 'The inspector does not answer. Start it again with `reprise ui`.'

export interface Loaded<Data> {
  data?: Data | undefined
  error?: string | undefined
}

export async function ask(path: string, init?: RequestInit): Promise<string> {
  const response = await fetch(`/api${path}`, init).catch(() => Promise.reject(new Error(UNREACHABLE)))
  if (!response.ok) throw new Error(((await response.json()) as { error: string }).error)
  return response.text()
}

/**
 * Loads again whenever `version` changes, and keeps doing so while it is `live`.
 * What is shown stays until its successor is there.
 */
export function useData<Data>(path: string, version?: string): Loaded<Data> & { isStale: boolean } {
  const [state, setState] = useState<Loaded<Data> & { path: string }>({ path })
  useLayoutEffect(() => {
    const controller = new AbortController()
    const { signal } = controller
    let shown: string | undefined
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
          setState((old) => ({ path, data: old.path === path ? old.data : undefined, error: message }))
      }
      const rest = Math.max(POLL_MS, REST_PER_WORK * (performance.now() - started))
      if (version === 'live') setTimeout(() => signal.aborted || void load(), rest)
    }
    void load()
    return () => controller.abort()
  }, [path, version])
  return { ...state, isStale: state.path !== path }
}
