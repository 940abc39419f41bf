import type { ComponentChildren, VNode } from 'preact'
import { useMemo, useState } from 'preact/hooks'
import type { Change, Comparison } from '../../../report/misses/explanation.ts'
import { count, counted } from '../../../report/text/words.ts'
import { type Row, rowsOf } from '../diff-rows.ts'
import { LongList, LongText, More } from './long.tsx'

const CONTEXT_CHARACTERS = 240
const MORE_CHARACTERS = 50_000
/** Characters that take no room, or look like a plain space. */
const UNSEEN = /([\p{Cf}\p{Zl}\p{Zp}]|(?![\t\n ])[\p{Cc}\p{Zs}])/u
const SPACES: Record<string, string> = { ' ': '·', '\t': '→', '\n': '↵\n' }

type Sides = [ComponentChildren, ComponentChildren]

/** `sides` name the side that has the removed text, and the one that has the added. */
export function Diff({ of, sides }: { of: Comparison; sides: Sides }): VNode {
  return (
    <>
      <LongList of={of.changes} what="differences" head={8}>
        {(change) => <ChangeDiff change={change} sides={sides} />}
      </LongList>
      {of.moreChanges > 0 && <p class="dim">And {counted(of.moreChanges, 'more difference')}.</p>}
    </>
  )
}

function ChangeDiff({ change, sides }: { change: Change; sides: Sides }): VNode {
  const rows = useMemo(() => rowsOf(change.segments), [change])
  const [extra, setExtra] = useState(0)
  const cell = (row: Row, side: 'removed' | 'added', at: number): VNode => {
    if (change.kind !== 'changed' && change.kind !== side) return <div class="absent">absent</div>
    const Mark = side === 'removed' ? 'del' : 'ins'
    return (
      <div class={row.some(({ kind }) => kind === side) ? side : undefined}>
        {row.map(({ kind, text }, i) =>
          kind === side ? (
            <Mark>
              <LongText text={text} draw={visible} />
            </Mark>
          ) : (
            kind === 'same' && (
              <Unchanged
                text={text}
                head={at > 0 || i > 0 ? CONTEXT_CHARACTERS + extra : 0}
                tail={at < rows.length - 1 || i < row.length - 1 ? CONTEXT_CHARACTERS + extra : 0}
                onMore={() => setExtra(extra + MORE_CHARACTERS)}
              />
            )
          ),
        )}
      </div>
    )
  }
  return (
    <section class="panel diff" aria-label={change.path}>
      <header>
        <h3>
          <code>{change.path}</code>
        </h3>
        <span class="dim">{[change.role, change.kind].filter(Boolean).join(' · ')}</span>
      </header>
      <div class="pair names">
        <div>{sides[0]}</div>
        <div>{sides[1]}</div>
      </div>
      <LongList of={rows} what="rows" head={60}>
        {(row, at) => (
          <div class="pair">
            {cell(row, 'removed', at)}
            {cell(row, 'added', at)}
          </div>
        )}
      </LongList>
    </section>
  )
}

/** Keeps `head` characters after the change before it, and `tail` before the next, in whole lines if it can. */
function Unchanged(props: { text: string; head: number; tail: number; onMore: () => void }): VNode {
  const { text, head, tail, onMore } = props
  if (text.length <= head + tail + CONTEXT_CHARACTERS) return <>{text}</>
  const [start, end] = [text.slice(0, head), text.slice(text.length - tail)]
  const before = start.slice(0, start.lastIndexOf('\n') + 1) || start
  const after = end.slice(end.indexOf('\n') + 1) || end
  return (
    <>
      {before}
      <More onClick={onMore}>{count(text.length - before.length - after.length)} unchanged characters</More>
      {after}
    </>
  )
}

/** A miss is often caused by what the eye cannot see. */
function visible(text: string): ComponentChildren {
  const spaced = /^[ \t\r\n]+$/.test(text) ? text.replace(/[ \t\n]/g, (space) => SPACES[space] ?? '') : text
  return spaced.split(UNSEEN).map((piece, i) => {
    if (i % 2 === 0) return piece
    const code = piece.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')
    return <span class="unseen">{piece === '\r' ? 'CR' : `U+${code}`}</span>
  })
}
