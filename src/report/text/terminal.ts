// What commands share for their output: colour, tables, progress and JSON.
import { stripVTControlCharacters, styleText } from 'node:util'
import { printable } from './printable.ts'
import { count } from './words.ts'

type Stream = Pick<NodeJS.WriteStream, 'isTTY'>
type Paint = (text: string) => string

const PAINTS = ['bold', 'dim', 'red', 'green', 'yellow', 'cyan'] as const

/** Painting does not make text safe: recorded text goes through `printable` first. */
export type Style = Record<(typeof PAINTS)[number], Paint> & { coloured: boolean }

function style(coloured: boolean): Style {
  const paints = PAINTS.map((name) => [
    name,
    (text: string) => (coloured && text ? styleText(name, text, { validateStream: false }) : text),
  ])
  return { ...Object.fromEntries(paints), coloured } as Style
}

export const PLAIN = style(false)

/** Colour only on a terminal, unless NO_COLOR or FORCE_COLOR says otherwise. */
export function styleFor(stream: Stream, env = process.env): Style {
  if (env.FORCE_COLOR) return style(env.FORCE_COLOR !== '0' && env.FORCE_COLOR !== 'false')
  return style(Boolean(stream.isTTY) && !env.NO_COLOR && env.TERM !== 'dumb')
}

/** Lines up rows of printable, possibly painted cells. `right` lists the columns that hold numbers. */
export function table(
  rows: string[][],
  { right = [], indent = '' }: { right?: number[]; indent?: string } = {},
): string {
  const widthOf = (cell: string): number => stripVTControlCharacters(cell).length
  const widths: number[] = []
  for (const row of rows) row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, widthOf(cell))))
  const pad = (cell: string, i: number): string => {
    const space = ' '.repeat((widths[i] as number) - widthOf(cell))
    return right.includes(i) ? space + cell : cell + space
  }
  return rows.map((row) => `${(indent + row.map(pad).join('  ')).trimEnd()}\n`).join('')
}

/** Characters that a terminal would obey are escaped, which leaves the JSON's meaning as it is. */
export function jsonText(value: unknown): string {
  return `${printable(JSON.stringify(value, null, 2))}\n`
}

export function printJson(value: unknown): void {
  process.stdout.write(jsonText(value))
}

export interface Progress {
  update(this: void, done: number, total?: number): void
  /** Call before printing anything else. */
  end(this: void): void
}

/** On standard error, and silent for short work. A terminal gets one line that changes; a log gets few. */
export function progress(label: string): Progress {
  const { stderr } = process
  const [first, every] = stderr.isTTY ? [500, 100] : [5000, 15_000]
  let due = performance.now() + first
  let shown = false
  return {
    update(done, total) {
      if (performance.now() < due) return
      due = performance.now() + every
      shown = true
      const line = `${label}: ${count(done)}${total === undefined ? '' : ` of ${count(total)}`}`
      stderr.write(stderr.isTTY ? `\r\x1b[K${line}` : `${line}\n`)
    },
    end() {
      if (shown && stderr.isTTY) stderr.write('\r\x1b[K')
      shown = false
    },
  }
}

/** For `command.addHelpText('after', …)`. */
export function examples(...pairs: [command: string, meaning: string][]): string {
  return `\nExamples:\n${table(pairs, { indent: '  ' }).trimEnd()}`
}
