// Packed events go straight to bytes, so that what they share is encoded once.
import { countOf } from '../key/utf8.ts'
import type { PackedEvents, Table } from './packing.ts'

/** Knows its size, so that one buffer can be made for many. */
interface Piece {
  size: number
  /** `bytes` has that size. */
  writeTo(bytes: Buffer): void
}

export function unpack(packed: readonly PackedEvents[]): Buffer {
  const pieces = packed.map(pieceOf)
  const bytes = Buffer.allocUnsafe(pieces.reduce((sum, { size }) => sum + size, 0))
  let at = 0
  for (const piece of pieces) piece.writeTo(bytes.subarray(at, (at += piece.size)))
  return bytes
}

function pieceOf(packed: PackedEvents): Piece {
  if (typeof packed !== 'string' && 'columns' in packed) return tablePiece(packed)
  const text =
    typeof packed === 'string'
      ? packed
      : packed.middles.map((middle) => packed.before + middle + packed.after).join('')
  return { size: Buffer.byteLength(text), writeTo: (bytes) => bytes.write(text) }
}

interface Column {
  cells: Buffer
  read: number
  /** What follows a cell. After a row's last, that includes the next row's opening. */
  joint: Buffer
}

function tablePiece({ frame, separator, columns: texts }: Table): Piece {
  // Alone, half of a surrogate pair has another length than beside its other half.
  const [opening = '', ...joints] = frame.map((text) => text.toWellFormed())
  const counts = texts.map((text) => countOf(separator, text))
  // An edit may have left the columns unequal. The short ones then end in empty cells.
  const rows = counts.reduce((most, count) => Math.max(most, count)) + 1
  const columns = texts.map((text, i): Column => {
    const joint = Buffer.from(joints[i] + (i === texts.length - 1 ? opening : ''))
    return { cells: Buffer.from(text), read: 0, joint }
  })
  const size = columns.reduce(
    (sum, { cells, joint }, i) => sum + cells.length - (counts[i] as number) + rows * joint.length,
    0,
  )
  return {
    size,
    writeTo: (bytes) => writeRows(bytes, bytes.write(opening), columns, separator.charCodeAt(0)),
  }
}

function writeRows(bytes: Buffer, start: number, columns: Column[], separator: number): void {
  for (let at = start, i = 0; at < bytes.length; i = (i + 1) % columns.length) {
    const column = columns[i] as Column
    const { cells, joint } = column
    let { read } = column
    // For a few bytes, a call into Node costs more than copying them.
    while (read < cells.length && cells[read] !== separator) bytes[at++] = cells[read++] as number
    column.read = read + 1
    // No row follows the last.
    bytes.set(at + joint.length > bytes.length ? joint.subarray(0, bytes.length - at) : joint, at)
    at += joint.length
  }
}
