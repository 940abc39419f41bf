// Everything here is recorded text, so it only ever becomes text nodes, or the bytes of a picture or a sound.
import type { VNode } from 'preact'
import { useMemo, useState } from 'preact/hooks'
import type { Conversation, MediaPart, Part, ShownEntry } from '../../../report/entries/conversation.ts'
import { counted, excerpt } from '../../../report/text/words.ts'
import { indent } from '../indent.ts'
import { Fold, Notice } from './common.tsx'
import { LongList, LongText } from './long.tsx'

export function Transcript({ request, entry }: { request?: Conversation; entry?: ShownEntry }): VNode {
  return (
    <>
      {entry?.edited && (
        <Notice>This answer was edited after it was recorded. A hit gets it as shown.</Notice>
      )}
      {entry?.foreign && <Notice>MAS wrote this entry, and it keeps no request.</Notice>}
      {entry?.missing.length ? (
        <Notice>Earlier turns or tools of this request are gone from the cache. It still hits.</Notice>
      ) : null}
      <section class="panel transcript" aria-label="Conversation">
        {request && <Setup request={request} />}
        <LongList of={request?.turns ?? []} what="messages" head={2} tail={4}>
          {({ role, parts }, i) => <Turn key={i} role={role} parts={parts} />}
        </LongList>
        {entry && <Turn role="answer" parts={entry.answer} isAnswer />}
      </section>
    </>
  )
}

function Setup({ request: { settings, tools, headers, sample } }: { request: Conversation }): VNode {
  const all = [
    ...settings,
    ...Object.entries({ ...headers, ...(sample && { sample }) }).map(([name, json]) => ({ name, json })),
  ]
  return (
    <article class="turn">
      <h3>request</h3>
      <div>
        <Fold
          summary={
            <code>
              {excerpt(all.map(({ name, json }) => `${name} ${excerpt(json, 40)}`).join(' · '), 130)}
            </code>
          }
        >
          <LongList of={all} what="settings" head={40}>
            {({ name, json }) => <Boxed label={name} json={json} />}
          </LongList>
        </Fold>
        {tools.length > 0 && (
          <Fold
            summary={
              <code>
                {counted(tools.length, 'tool')}: {excerpt(tools.map(({ name }) => name).join(', '), 110)}
              </code>
            }
          >
            <LongList of={tools} what="tools" head={40}>
              {({ name, json }) => <Boxed label={name} json={json} />}
            </LongList>
          </Fold>
        )}
      </div>
    </article>
  )
}

function Turn({ role, parts, isAnswer }: { role: string; parts: Part[]; isAnswer?: boolean }): VNode {
  return (
    <article class={isAnswer ? 'turn answer' : 'turn'} data-row tabindex={-1}>
      <h3>{excerpt(role, 20)}</h3>
      <div>
        <Parts of={parts} />
      </div>
    </article>
  )
}

function Parts({ of }: { of: Part[] }): VNode {
  return (
    <LongList of={of} what="parts" head={20}>
      {(part) => <PartView part={part} />}
    </LongList>
  )
}

function PartView({ part }: { part: Part }): VNode {
  switch (part.type) {
    case 'text':
    case 'reasoning':
      return (
        <div class={`said ${part.type}`}>
          <LongText text={part.text} />
        </div>
      )
    case 'tool-call':
      return <Boxed kind="call" label={part.name} id={part.id} json={part.arguments} />
    case 'tool-result':
      return (
        <div class={part.isError ? 'box failed' : 'box'}>
          <BoxTitle kind={part.isError ? 'error' : 'result'} label={part.name} id={part.id} />
          <div class="code">
            <Parts of={part.parts} />
          </div>
        </div>
      )
    case 'media':
      return <Media part={part} />
    case 'other':
      return <Boxed label={part.name} json={part.json} />
  }
}

interface Title {
  kind?: string
  label?: string
  id?: string
}

function BoxTitle({ kind, label = '', id = '' }: Title): VNode {
  return (
    <header>
      {kind && <span>{kind}</span>}
      {label && <b>{excerpt(label, 100)}</b>}
      <small>{excerpt(id.replace(/^\{\{reprise:(call-\d+)\}\}$/, '$1'), 60)}</small>
    </header>
  )
}

function Boxed({ json, ...title }: Title & { json: string }): VNode {
  const text = useMemo(() => indent(json), [json])
  return (
    <div class="box">
      <BoxTitle {...title} />
      <div class="code">
        <LongText text={text} />
      </div>
    </div>
  )
}

function Media({ part: { kind, mediaType, name, base64 } }: { part: MediaPart }): VNode {
  const [hasFailed, setFailed] = useState(false)
  const [isLarge, setLarge] = useState(false)
  const fail = (): void => setFailed(true)
  // The recorded type is never passed on. Browsers tell raster and sound formats by their bytes, and never guess SVG.
  if (base64 && !hasFailed && kind === 'image')
    return (
      <button type="button" class="picture" aria-pressed={isLarge} onClick={() => setLarge(!isLarge)}>
        <img src={`data:image/png;base64,${base64}`} alt={name ?? 'A recorded image'} onError={fail} />
      </button>
    )
  if (base64 && !hasFailed && kind === 'audio')
    return <audio controls src={`data:audio/mpeg;base64,${base64}`} onError={fail} />
  return (
    <div class="box">
      <BoxTitle kind={kind} label={mediaType} id={base64 ? 'not shown' : 'not loaded'} />
      {name && (
        <div class="code">
          <LongText text={name} />
        </div>
      )}
    </div>
  )
}
