import { randomBytes } from 'node:crypto'
import { UsageError } from '../errors.ts'
import { Tokenizer } from '../key/tokens.ts'
import { type AttemptValues, type ResolvedValues, resolveValues } from '../key/values.ts'
import { Draws } from './draws.ts'
import type { Mode } from './modes.ts'

/** What is left out comes from the enclosing run, or else from the engine. */
export interface RunOptions {
  /** For people: shown in reports and stored in entries. */
  name?: string | undefined
  /** Unique, and safe in a URL or a file name. Minted if left out. */
  id?: string | undefined
  /** Shared by the runs of one command, which in `record` mode replace an entry only once. */
  command?: string | undefined
  values?: AttemptValues | undefined
  /** A run that starts strict stays strict, and so do the runs inside it. */
  mode?: Mode | undefined
  sample?: string | undefined
  /** `share` turns draws off. */
  repeats?: 'draw' | 'share' | undefined
  /** Kept out of keys, entries and logs, beside each request's own. */
  credentials?: readonly string[] | undefined
}

const MOST_TOKENIZERS = 256

/** Sorts by time. */
export function mintRunId(): string {
  return `${new Date().toISOString().replace(/[-:]/g, '').slice(0, 15).replace('T', '-')}-${randomBytes(4).toString('hex')}`
}

/** One attempt. The engine's root, with no parent, stands for calls outside any run. */
export class Run {
  readonly id: string
  readonly name: string | undefined
  readonly parent: Run | undefined
  readonly command: string
  readonly values: ResolvedValues
  readonly sample: string | undefined
  readonly draws: Draws | undefined
  /** Nothing loosens it. */
  readonly startedStrict: boolean
  private readonly given: AttemptValues
  private readonly repeats: 'draw' | 'share'
  private readonly credentials: readonly string[]
  private readonly tokenizers = new Map<string, Tokenizer>()
  private ownMode: Mode | undefined
  private callsInFlight = 0
  private idleListeners: (() => void)[] = []

  constructor(options: RunOptions, parent?: Run) {
    this.id = options.id ?? mintRunId()
    this.name = options.name
    this.parent = parent
    this.command = options.command ?? parent?.command ?? this.id
    const own = Object.entries(options.values ?? {}).filter(([, value]) => value !== undefined)
    this.given = { ...parent?.given, ...Object.fromEntries(own) }
    this.values = resolveValues(this.given)
    this.sample = (options.sample ?? parent?.sample) || undefined
    this.repeats = options.repeats ?? parent?.repeats ?? 'draw'
    this.draws = parent && this.repeats === 'draw' ? new Draws() : undefined
    this.credentials = [...(parent?.credentials ?? []), ...(options.credentials ?? [])]
    this.startedStrict = options.mode === 'strict' || parent?.startedStrict === true
    this.ownMode = options.mode
  }

  get mode(): Mode {
    return this.startedStrict ? 'strict' : (this.ownMode ?? this.parent?.mode ?? 'read-write')
  }

  setMode(mode: Mode): void {
    if (this.startedStrict && mode !== 'strict') {
      throw new UsageError(
        `This was started strict, so it cannot become ${mode}. Start it again in that mode.`,
      )
    }
    this.ownMode = mode
  }

  /** The same credentials give the same object, under which recent requests are remembered. */
  tokenizer(credentials: readonly string[] = []): Tokenizer {
    const name = credentials.join('\n')
    let tokenizer = this.tokenizers.get(name)
    if (!tokenizer) {
      if (this.tokenizers.size === MOST_TOKENIZERS) this.tokenizers.clear()
      tokenizer = new Tokenizer(this.values, [...new Set([...credentials, ...this.credentials])])
      this.tokenizers.set(name, tokenizer)
    }
    return tokenizer
  }

  callStarted(): void {
    this.callsInFlight++
    this.parent?.callStarted()
  }

  callEnded(): void {
    if (--this.callsInFlight === 0 && this.idleListeners.length > 0) {
      for (const listener of this.idleListeners.splice(0)) listener()
    }
    this.parent?.callEnded()
  }

  /** Resolves once no call is in flight, here or in a run inside this one. */
  async idle(): Promise<void> {
    if (this.callsInFlight > 0) await new Promise<void>((resolve) => this.idleListeners.push(resolve))
  }
}
