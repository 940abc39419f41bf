// Prints Markdown as figures come in, and keeps the same data for --json.
import { availableParallelism, cpus } from 'node:os'

const COLUMNS = {
  replay: 'replay ms',
  cpu: 'replay CPU ms',
  firstHit: 'first hit ms',
  memory: 'replay peak MB',
  record: 'record ms',
  recordCpu: 'record CPU ms',
  recordMemory: 'record peak MB',
  disk: 'disk MB',
}

const BOUNDS = {
  atLeast: { words: 'at least', holds: (value, bound) => value >= bound },
  atMost: { words: 'at most', holds: (value, bound) => value <= bound },
  under: { words: 'under', holds: (value, bound) => value < bound },
}

function cell(value, digits = value < 100 ? 1 : 0) {
  if (typeof value === 'string') return value.replace(/\s+/g, ' ').replaceAll('|', '\\|')
  if (!Number.isFinite(value)) return '–'
  return value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits })
}

function printTable(header, rows) {
  const cells = [header, ...rows].map((row) => row.map((value) => cell(value)))
  const widths = header.map((_, column) => Math.max(3, ...cells.map((row) => row[column].length)))
  const pad = (text, column) => (column === 0 ? text.padEnd(widths[0]) : text.padStart(widths[column]))
  const rule = widths.map((width, column) => '-'.repeat(width - 1) + (column === 0 ? '-' : ':'))
  const lines = cells.toSpliced(1, 0, rule).map((row) => `| ${row.map(pad).join(' | ')} |`)
  console.log(`${lines.join('\n')}\n`)
}

export class Report {
  machine = `Node ${process.version}, ${process.platform}, ${availableParallelism()} × ${cpus()[0]?.model}`
  options
  suites = []

  begin(options) {
    this.options = options
    console.log(`# Benchmark\n\n${this.machine}. Medians of ${options.repeat}.\n`)
    if (options.quick) console.log('Quick sizes: the goals are meant for the full ones.\n')
    if (options.profile) console.log('The profiler is on, and slows reprise.\n')
  }

  suite(name, about = '') {
    this.suites.push({ name, tables: [], goals: [] })
    console.log(`## ${name}\n\n${about}\n`)
  }

  /** Any table. A cell is text, a number, or undefined for no figure. */
  table(title, header, rows, details) {
    this.suites.at(-1).tables.push({ title, header, rows, details })
    console.log(`### ${title}\n`)
    printTable(header, rows)
  }

  /** The table of a race. A voided entrant has its reason in place of figures. */
  results(title, results) {
    if (results.length === 0) return
    const fields = Object.keys(COLUMNS).filter((field) => results.some(({ medians }) => field in medians))
    const rows = results.map(({ name, medians }) => [name, ...fields.map((field) => medians[field])])
    this.table(title, ['', ...fields.map((field) => COLUMNS[field])], rows, results)
    for (const { name, voided } of results) if (voided) console.log(`${name} is not timed. ${cell(voided)}\n`)
  }

  /**
   * Prints `{ what, value, atLeast | atMost | under, unit? }` rows; the unit is "×" unless given.
   * A value that is no number, as when a target was left out or voided, is "not measured".
   */
  goals(goals) {
    if (goals.length === 0) return
    const rows = goals.map(({ what, value, unit = '×', ...bounds }) => {
      const [[kind, bound]] = Object.entries(bounds)
      const goal = `${BOUNDS[kind].words} ${bound}${unit}`
      const measured = Number.isFinite(value)
      const verdict = measured ? (BOUNDS[kind].holds(value, bound) ? 'met' : 'missed') : 'not measured'
      this.suites.at(-1).goals.push({ what, value, goal, verdict })
      return [what, measured ? cell(value, 2) + unit : undefined, goal, verdict]
    })
    printTable(['', 'measured', 'goal', 'verdict'], rows)
  }

  end() {
    const goals = this.suites.flatMap((suite) => suite.goals)
    const count = (verdict) => `${goals.filter((goal) => goal.verdict === verdict).length} ${verdict}`
    console.log(`Goals: ${['met', 'missed', 'not measured'].map(count).join(', ')}.`)
  }
}

/** One field of two entrants' medians, divided. NaN if either is missing. */
export const ratio = (field, top, bottom) => top?.[field] / bottom?.[field]
