// Text and lists of any length, shown a part at a time so that the page stays quick.
import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import { count, counted } from '../../../report/text/words.ts'

const FIRST_CHARACTERS = 1600
const FIRST_LINES = /^(?:[^\n]*\n){18}/
const MORE_CHARACTERS = 100_000
const MORE_ITEMS = 200
const FEWEST_FOLDED = 5

export function More({ onClick, children }: { onClick: () => void; children: ComponentChildren }): VNode {
  return (
    <button type="button" class="more" onClick={onClick}>
      {children}
    </button>
  )
}

export function LongText({
  text,
  draw,
}: {
  text: string
  draw?: (text: string) => ComponentChildren
}): VNode {
  const [extra, setExtra] = useState(0)
  const start = text.slice(0, FIRST_CHARACTERS)
  const wanted = (FIRST_LINES.exec(start)?.[0] ?? start).length + extra
  // A few more characters take less room than the button.
  const shown = text.length - wanted < 120 ? text : text.slice(0, wanted).replace(/[\ud800-\udbff]$/, '')
  const left = text.length - shown.length
  return (
    <>
      {draw ? draw(shown) : shown}
      {left > 0 && (
        <More onClick={() => setExtra(extra + MORE_CHARACTERS)}>
          Show {left > MORE_CHARACTERS && `${count(MORE_CHARACTERS)} of `}
          {counted(left, 'more character')}
        </More>
      )}
    </>
  )
}

interface ListProps<Item> {
  of: Item[]
  what: string
  /** How many to show from the start, and from the end. */
  head: number
  tail?: number
  children: (item: Item, index: number) => VNode
}

export function LongList<Item>({ of, what, head, tail = 0, children: draw }: ListProps<Item>): VNode {
  const [extra, setExtra] = useState(0)
  // More is opened on the side that has the most, which is where the reader is.
  const [from, to] = tail > head ? [head, of.length - tail - extra] : [head + extra, of.length - tail]
  const hidden = to - from
  if (hidden < FEWEST_FOLDED) return <>{of.map(draw)}</>
  return (
    <>
      {of.slice(0, from).map(draw)}
      <More onClick={() => setExtra(extra + MORE_ITEMS)}>
        Show {hidden > MORE_ITEMS && `${MORE_ITEMS} of `}
        {count(hidden)} more {what}
      </More>
      {of.slice(to).map((item, i) => draw(item, to + i))}
    </>
  )
}
