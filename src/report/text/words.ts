// Amounts as people read them.

export function count(amount: number): string {
  return `${Math.round(amount)}`.replace(/\B(?=(?:\d{3})+$)/g, ',')
}

/** Such as "1 call" and "2 misses". */
export function counted(amount: number, one: string, many = `${one}s`): string {
  return `${count(amount)} ${amount === 1 ? one : many}`
}

/** Rounds down, so that "100%" and "20%" are never claimed early. */
export function percent(share: number): string {
  return `${Math.floor(share * 100 + 1e-9)}%`
}

export function dollars(amount: number): string {
  if (amount > 0 && amount < 0.0001) return '<$0.0001'
  return `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`
}

/** In the decimal units that `--max-size` takes. */
export function sizeOf(bytes: number): string {
  const units = ['B', 'KB', 'MB', 'GB', 'TB']
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(1, bytes)) / 3))
  return `${(bytes / 1000 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`
}

/** An unknown price is never shown as free. */
export function money({ dollars: amount, unpriced }: { dollars: number | null; unpriced: number }): string {
  if (amount === null) return 'unknown'
  return unpriced > 0 ? `${dollars(amount)} + unknown` : dollars(amount)
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`
  const seconds = Math.round(ms / 1000)
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`
}

/** Such as "5 min ago". */
export function ago(time: string | number, now = Date.now()): string {
  const minutes = Math.floor((now - new Date(time).getTime()) / 60_000)
  if (minutes < 1) return 'just now'
  if (minutes < 60) return `${minutes} min ago`
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`
}

/** On one line, and no longer than `length`. */
export function excerpt(text: string, length: number): string {
  const line = text
    .slice(0, length * 2)
    .replace(/\s{2,}|[^\S ]/g, ' ')
    .trim()
  return line.length > length || text.length > length * 2
    ? `${line.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`
    : line
}

/** Such as "2-5, 9". */
export function ranges(numbers: number[], most = 8): string {
  const spans: [number, number][] = []
  for (const number of numbers.toSorted((a, b) => a - b)) {
    const last = spans.at(-1)
    if (last && last[1] === number - 1) last[1] = number
    else spans.push([number, number])
  }
  const shown = spans.slice(0, most).map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`))
  return shown.join(', ') + (spans.length > most ? ', …' : '')
}
