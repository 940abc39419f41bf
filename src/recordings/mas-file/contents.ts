// A MAS cache file in memory. Values stay JSON text, so that what we did not change is written back as it was.
import * as fs from 'node:fs'
import { isDigest } from '../../key/digest.ts'
import { objectOf } from '../../protocols/loose.ts'
import { decodeEntry, fileText } from '../entry.ts'
import { splitId } from '../ids.ts'
import { indentedJson, membersOf, objectPieces, objectText } from './json-text.ts'
import { toMasEntry } from './mas-entry.ts'

/** The member of an entry that holds our exact answers, by id. MAS ignores it. */
const OURS = '_reprise'
/** The top-level member for turns and tool lists that several requests share. No MAS key spells it. */
const SHARED = '_reprise_shared'
const PREVIEW = '_preview'
const WRITE_LENGTH = 2 ** 16

/** One of our answers. It never displaces an entry that MAS wrote. */
export interface Put {
  id: string
  /** The MAS key, or else our own. */
  under: string
  /** The entry. */
  text: string
  preview?: string | undefined
}

/** One step of the journal. Removals come first. */
export interface Change {
  remove?: string[]
  put?: Put
  shared?: [digest: string, text: string][]
}

/** One top-level entry that holds answers of ours. */
interface Slot {
  /** As it stands in the file, until it is changed. */
  written: string | undefined
  parts?: { answers: Map<string, string>; preview: string | undefined }
}

interface Member {
  key: string
  written: string
  /** Of our answers in it. Undefined if we did not write it. */
  ids: string[] | undefined
}

function memberOf(key: string, written: string): Member {
  const ours = objectOf(JSON.parse(written))[OURS]
  return { key, written, ids: ours === undefined ? undefined : Object.keys(objectOf(ours)) }
}

/**
 * The layout that MAS and we write, read one entry at a time: far less time and memory than one great
 * object. If every piece parses, the cuts were right and the whole is valid.
 */
function splitAtIndents(text: string): Member[] | undefined {
  const whole = text.trimEnd()
  if (!whole.startsWith('{\n  "') || !whole.endsWith('}')) return undefined
  try {
    return whole
      .slice('{\n  "'.length, -1)
      .split(',\n  "')
      .map((piece) => {
        const end = piece.indexOf('": ')
        if (end < 0) throw new SyntaxError()
        return memberOf(
          JSON.parse(`"${piece.slice(0, end)}"`) as string,
          piece.slice(end + '": '.length).trim(),
        )
      })
  } catch {
    return undefined
  }
}

function splitAnyJson(text: string): Member[] {
  JSON.parse(text)
  if (!/^\s*\{/.test(text)) throw new Error('it is not a JSON object')
  return [...membersOf(text)].map(([key, written]) => memberOf(key, written))
}

export const readContents = (path: string): Contents => new Contents(fileText(fs.readFileSync(path)))

export class Contents {
  readonly shared = new Map<string, string>()
  /** In the file's order. A string is an entry that we did not write. */
  private readonly entries = new Map<string, string | Slot>()
  /** The key that each of our answers stands under. */
  private readonly homes = new Map<string, string>()
  /** False only if the file holds no entry that MAS wrote. */
  readonly mayHoldForeign: boolean = false

  /** Throws if the text is not a cache file. */
  constructor(text: string) {
    if (text.trim() === '') return
    for (const { key, written, ids } of splitAtIndents(text) ?? splitAnyJson(text)) {
      if (key === SHARED) {
        this.shared = membersOf(written)
        continue
      }
      this.mayHoldForeign ||= !ids
      this.entries.set(key, ids ? { written } : written)
      for (const id of ids ?? []) this.homes.set(id, key)
    }
    if (this.entries.size > 0 && ![...this.entries.keys()].some(isDigest)) {
      throw new Error('none of its members is a cache entry')
    }
  }

  /** One of our answers. */
  answer(id: string): string | undefined {
    return this.partsAt(this.homes.get(id))?.answers.get(id)
  }

  /** An entry that MAS wrote. */
  foreign(key: string): string | undefined {
    const entry = this.entries.get(key)
    return typeof entry === 'string' ? entry : undefined
  }

  /** Whoever wrote it. */
  textOf(id: string): string | undefined {
    return this.answer(id) ?? this.foreign(id)
  }

  /** The id of each of our answers, with the key that it stands under. */
  places(): ReadonlyMap<string, string> {
    return this.homes
  }

  puts(): Put[] {
    return [...this.homes].map(([id, under]) => ({ id, under, text: this.answer(id) as string }))
  }

  /** The ids of our answers, and the keys of MAS's. */
  ids(): string[] {
    return [...this.homes.keys(), ...this.foreignKeys()]
  }

  foreignKeys(): string[] {
    return [...this.entries.keys()].filter((key) => isDigest(key) && this.foreign(key))
  }

  apply({ remove = [], put, shared = [] }: Change): void {
    for (const id of remove) this.remove(id)
    for (const [digest, text] of shared) this.shared.set(digest, text)
    if (!put) return
    const { id, text, preview } = put
    const under = this.foreign(put.under) ? splitId(id).key : put.under
    if (this.homes.get(id) !== under) this.remove(id)
    const parts = this.partsAt(under) ?? { answers: new Map<string, string>(), preview: undefined }
    parts.answers.delete(id)
    parts.answers.set(id, text)
    if (preview) parts.preview = JSON.stringify(preview)
    this.entries.set(under, { written: undefined, parts })
    this.homes.set(id, under)
  }

  /** Writes piece by piece: the whole text would double the memory that a file with images takes. */
  saveAs(path: string): void {
    const descriptor = fs.openSync(path, 'w', 0o600)
    try {
      let text = ''
      for (const piece of this.pieces()) {
        if (text.length + piece.length > WRITE_LENGTH) {
          fs.writeFileSync(descriptor, text)
          text = ''
        }
        text += piece
      }
      fs.writeFileSync(descriptor, text)
      fs.fsyncSync(descriptor)
    } finally {
      fs.closeSync(descriptor)
    }
  }

  /** The whole file. Shared parts that no entry needs any more are left out. */
  pieces(): Iterable<string> {
    const members = [...this.entries].map(([key, entry]): [string, string] => [
      key,
      typeof entry === 'string' ? entry : (entry.written ??= this.printSlot(key)),
    ])
    this.dropUnusedShared(members.map(([, text]) => text))
    const shared = this.shared.size > 0 ? [[SHARED, objectPieces(this.shared, 1)] as const] : []
    return objectPieces([...members, ...shared], 0)
  }

  private partsAt(key: string | undefined): Slot['parts'] {
    const slot = key === undefined ? undefined : this.entries.get(key)
    if (typeof slot !== 'object') return undefined
    if (slot.parts) return slot.parts
    const members = membersOf(slot.written)
    const parts = { answers: membersOf(members.get(OURS)), preview: members.get(PREVIEW) }
    // Keeping them pays only where a read would otherwise pass over other answers.
    if (parts.answers.size > 1) slot.parts = parts
    return parts
  }

  /** An entry goes with its last answer: left behind, it would match on MAS's key alone. */
  private remove(id: string): void {
    const key = this.homes.get(id)
    const parts = this.partsAt(key)
    this.homes.delete(id)
    parts?.answers.delete(id)
    if (key !== undefined && parts?.answers.size) this.entries.set(key, { written: undefined, parts })
    else if (key !== undefined || this.foreign(id)) this.entries.delete(key ?? id)
  }

  private printSlot(key: string): string {
    const { answers, preview } = this.partsAt(key) as NonNullable<Slot['parts']>
    const forMas = [...shownToMas(key, answers), ...(preview ? [[PREVIEW, preview] as const] : [])]
    const members = forMas.map(([name, text]) => [name, indentedJson(text, 2)] as const)
    return objectText([...members, [OURS, objectText(answers, 2)]], 1)
  }

  private dropUnusedShared(entries: string[]): void {
    const unused = new Set(this.shared.keys())
    const pending = unused.size > 0 ? entries : []
    for (let text = pending.pop(); text !== undefined; text = pending.pop()) {
      for (const [, digest = ''] of text.matchAll(/"([0-9a-f]{64})"/g)) {
        if (unused.delete(digest)) pending.push(this.shared.get(digest) as string)
      }
    }
    for (const digest of unused) this.shared.delete(digest)
  }
}

/** MAS has room for one answer under a key: it gets the newest first draw. */
function shownToMas(key: string, answers: Map<string, string>): [string, string][] {
  const newestFirst = [...answers].filter(([id]) => !id.startsWith(key)).reverse()
  for (const [id, text] of [...newestFirst.filter(([id]) => isDigest(id)), ...newestFirst]) {
    try {
      return toMasEntry(decodeEntry(Buffer.from(text), id, () => id))
    } catch {
      // A damaged answer is reported when it is read, and must not keep the others from being saved.
    }
  }
  return []
}
