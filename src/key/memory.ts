// What recent requests looked like as bytes, and what reading those bytes gave.
import type { Body } from './body.ts'
import type { Findings } from './canonical.ts'
import type { Field, Message } from './request.ts'

export interface Remembered {
  bytes: Buffer
  findings: Findings | undefined
}

/** The members before or after the conversation, with the bracket that borders it. */
export interface RememberedFields extends Remembered {
  fields: Field[]
}

/** A message and its leading comma. Conversations that start alike share these, as a tree. */
export interface RememberedMessage extends Remembered {
  message: Message
  next: Recent<RememberedMessage>
}

const MOST_ALTERNATIVES = 256

/** Alternatives for one place in a request, the latest used first. */
export class Recent<Item extends Remembered> {
  private readonly items: Item[] = []

  /** `offset` is where the bytes start; with none they end the body. */
  find(body: Body, offset?: number): Item | undefined {
    const { items } = this
    for (let i = 0; i < items.length; i++) {
      const item = items[i] as Item
      if (!body.holds(item.bytes, offset ?? body.length - item.bytes.length)) continue
      if (i > 0) items.unshift(...items.splice(i, 1))
      return item
    }
    return undefined
  }

  add(item: Item): void {
    if (this.items.unshift(item) > MOST_ALTERNATIVES) this.items.pop()
  }
}

/** Valid for one protocol and one set of attempt values and credentials. */
export class Memory {
  readonly heads = new Recent<RememberedFields>()
  readonly firstMessages = new Recent<RememberedMessage>()
  readonly tails = new Recent<RememberedFields>()
}

/** Each remembered byte is held twice, raw and canonical. */
const BUDGET_BYTES = 48 * 2 ** 20
const OVERHEAD_BYTES = 300

/** Forgets everything at once when over budget: each live conversation is then read whole one more time. */
export class Memories {
  private memories = new WeakMap<object, Map<object, Memory>>()
  private spent = 0

  of(tokenizer: object, format: object): Memory {
    if (this.spent > BUDGET_BYTES) {
      this.memories = new WeakMap()
      this.spent = 0
    }
    let byFormat = this.memories.get(tokenizer)
    if (!byFormat) this.memories.set(tokenizer, (byFormat = new Map()))
    let memory = byFormat.get(format)
    if (!memory) byFormat.set(format, (memory = new Memory()))
    return memory
  }

  keep(body: Body, start: number, end: number): Buffer {
    this.spent += end - start + OVERHEAD_BYTES
    return body.copy(start, end)
  }
}
