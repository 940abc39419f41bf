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

/** One or more messages, with their commas. Conversations that start alike share these, as a tree. */
export interface RememberedMessages extends Remembered {
  messages: Message[]
  next: Recent<RememberedMessages>
}

const MOST_ALTERNATIVES = 256

/** Alternatives for one place in a request, the latest used first. */
export class Recent<Item extends Remembered> {
  /** A request went on past this place, and what came next was not remembered. */
  wasPassed = false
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
  readonly firstMessages = new Recent<RememberedMessages>()
  readonly tails = new Recent<RememberedFields>()
}

/** Each remembered byte is held twice, raw and canonical. */
const BUDGET_BYTES = 48 * 2 ** 20
const OVERHEAD_BYTES = 500

/** Forgets everything at once when over budget: each live conversation is then read whole one more time. */
export class Memories {
  private memories = new WeakMap<object, Map<object, Memory>>()
  private spent = 0

  get isFull(): boolean {
    return this.spent > BUDGET_BYTES
  }

  of(tokenizer: object, format: object): Memory {
    if (this.isFull) {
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

  merge(run: RememberedMessages[]): RememberedMessages {
    const bytes = Buffer.concat(run.map((each) => each.bytes))
    this.spent += bytes.length
    const all = run.flatMap((each) => each.findings ?? [])
    const findings = {
      held: new Map(all.flatMap((each) => [...each.held])),
      declared: all.flatMap((each) => each.declared),
      secrets: all.flatMap((each) => each.secrets),
    }
    const { next } = run.at(-1) as RememberedMessages
    return { bytes, findings, messages: run.flatMap((each) => each.messages), next }
  }
}
