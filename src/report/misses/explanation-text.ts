// Explanations as text for a terminal.
import { shortId } from '../../recordings/ids.ts'
import type { LoggedCall } from '../log/calls.ts'
import { oneLine } from '../text/printable.ts'
import type { Style } from '../text/terminal.ts'
import { counted, excerpt, ranges } from '../text/words.ts'
import type { Change, Comparison, Explanation, Segment } from './explanation.ts'

const WIDTH = 100
const LABEL = 10

export function renderExplanations(explanations: Explanation[], style: Style): string {
  return explanations.map((each) => renderExplanation(each, style)).join('\n')
}

/** How many misses these explain. */
export function accountedFor(explanations: Explanation[]): number {
  return explanations.reduce((sum, { followers, alike }) => sum + 1 + followers.length + alike.length, 0)
}

function renderExplanation(explanation: Explanation, style: Style): string {
  const { call, reason } = explanation
  const title = style.bold(`${titleOf(call)}: ${oneLine(reason)}`)
  const line = ([label, text]: [string, string]): string => labelled(label, text, style)
  return [
    `${title}\n`,
    ...factsOf(explanation).map(line),
    renderComparison(explanation, ['recorded', 'sent'], style),
    ...consequencesOf(explanation).map(line),
  ].join('')
}

export function titleOf({ number, kind }: LoggedCall): string {
  return `Call ${number} ${kind === 'refused' ? 'was refused' : 'missed'}`
}

export function describeCall({ model, method, destination, runName }: LoggedCall, prompt?: string): string {
  const what = model ?? `${method} ${destination}`
  return `${what}${prompt ? ` "${prompt}"` : ''}${runName ? `, in ${excerpt(runName, 80)}` : ''}`
}

/** Labelled sentences for before the changes. They hold recorded text as it is. */
export function factsOf({
  call,
  prompt,
  nearest,
  partial,
  notStoredEarlier,
}: Explanation): [string, string][] {
  const facts: [string, string][] = [['request', describeCall(call, prompt)]]
  if (notStoredEarlier)
    facts.push(['earlier', `This request was sent before but not stored: ${notStoredEarlier}.`])
  if (!nearest) return facts
  const when = `${nearest.recordedAt.slice(0, 16).replace('T', ' ')} UTC`
  const by = nearest.run ? ` by ${excerpt(nearest.run, 60)}` : ''
  const caveat = partial ? ' (only part of the cache was searched)' : ''
  return [...facts, ['nearest', `${shortId(nearest.id)}, recorded ${when}${by}${caveat}`]]
}

/** Likewise, for after them. */
export function consequencesOf({ remedy, followers, alike, recordedSince }: Explanation): [string, string][] {
  const calls = (numbers: number[]): string => `${numbers.length === 1 ? 'call' : 'calls'} ${ranges(numbers)}`
  const lines: [string, string | false | undefined][] = [
    ['remedy', remedy],
    [
      'also',
      alike.length > 0 &&
        `${counted(alike.length, 'other miss has', 'other misses have')} the same cause: ${calls(alike)}.`,
    ],
    [
      'then',
      followers.length > 0 &&
        `${counted(followers.length, 'later miss follows', 'later misses follow')} from this: ${calls(followers)}.`,
    ],
    ['since', recordedSince && 'The cache now holds an answer to this request.'],
  ]
  return lines.filter((line): line is [string, string] => Boolean(line[1]))
}

export function placeOf({ path, role, kind }: Change): string {
  const notes = [role, kind !== 'changed' && kind].filter(Boolean)
  return notes.length > 0 ? `${path} (${notes.join(', ')})` : path
}

/** `names` are those of the side that has the removed text, and of the side that has the added. */
export function renderComparison(
  { changes, moreChanges }: Comparison,
  names: [string, string],
  style: Style,
): string {
  const side = (change: Change, kind: 'removed' | 'added', name: string): string => {
    const text = sideOf(change, kind, style) ?? style.dim('(absent)')
    return `  ${style.dim(name.padStart(LABEL))}  ${text}\n`
  }
  const blocks = changes.map(
    (change) =>
      `  ${style.dim('differs'.padEnd(LABEL))}  ${style.cyan(oneLine(placeOf(change)))}\n` +
      side(change, 'removed', names[0]) +
      side(change, 'added', names[1]),
  )
  if (moreChanges > 0) blocks.push(labelled('', `and ${counted(moreChanges, 'more difference')}`, style))
  return blocks.join('')
}

/** One side's text on one line. Without colour, its own words stand in [-…-] or {+…+}, as in `git diff`. */
export function sideOf(change: Change, side: 'removed' | 'added', style: Style): string | undefined {
  if (change.kind !== 'changed' && change.kind !== side) return undefined
  const [open, close] = style.coloured ? ['', ''] : side === 'removed' ? ['[-', '-]'] : ['{+', '+}']
  const paint = side === 'removed' ? style.red : style.green
  const show = ({ kind, text }: Segment): string => {
    if (kind === 'gap') return style.dim('…')
    if (kind === 'same') return oneLine(text)
    // Colour alone would not show a change of spaces.
    const visible = style.coloured && !text.trim() ? text.replaceAll(' ', '·') : text
    return kind === side ? paint(style.bold(open + oneLine(visible) + close)) : ''
  }
  return change.segments.map(show).join('')
}

export function labelled(label: string, text: string, style: Style): string {
  const lines = oneLine(text).match(new RegExp(`\\S.{0,${WIDTH - LABEL - 5}}(?=\\s|$)|\\S+`, 'g')) ?? []
  return `  ${style.dim(label.padEnd(LABEL))}  ${lines.join(`\n${' '.repeat(LABEL + 4)}`)}\n`
}
