// An element names its key in `aria-keyshortcuts`, and the rows of a view are marked with `data-row`.
export const KEYS = [
  ['j k', 'next and previous row'],
  ['Enter', 'open the row'],
  ['x', 'select the run, to compare it'],
  ['c', 'compare the two selected runs'],
  ['m', 'only misses, or all calls'],
  ['] [', 'next and previous call or page'],
  ['w', 'between a miss and its conversation'],
  ['u', 'up one level'],
  ['r e', 'runs, entries'],
  ['/', 'search the entries'],
  ['t', 'light or dark'],
  ['?', 'this list'],
] as const

export function onKey(event: KeyboardEvent): void {
  const { key, target } = event
  const hasModifier = (event.ctrlKey || event.metaKey) && !event.getModifierState('AltGraph')
  if (hasModifier || document.querySelector('dialog[open]')) return
  if (target instanceof HTMLElement && target.matches('input[type=search], select')) {
    if (key === 'Escape') target.blur()
    return
  }
  const row = document.activeElement?.closest('tr')
  const element =
    key === 'j' || key === 'k'
      ? rowAfter(row?.querySelector('[data-row]') ?? document.activeElement, key === 'j' ? 1 : -1)
      : key === 'x'
        ? row?.querySelector('input')
        : document.querySelector<HTMLElement>(`[aria-keyshortcuts="${CSS.escape(key)}"]`)
  if (!element) return
  event.preventDefault()
  if (element.matches('[data-row], [type=search]')) element.focus()
  else element.click()
}

function rowAfter(current: Element | null, step: number): HTMLElement | undefined {
  const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')]
  return rows[Math.max(0, rows.indexOf(current as HTMLElement) + step)]
}
