/** A refusal with a stable code. The message names the cause and the remedy. */
export class RepriseError extends Error {
  override name = 'RepriseError'
  readonly code: string
  /** The HTTP status that a door answers with. */
  readonly status: number

  constructor(code: string, message: string, status = 400, options?: ErrorOptions) {
    super(message, options)
    this.code = code
    this.status = status
  }
}

/** A wrong option, argument or configuration file. The command line exits with 2. */
export class UsageError extends RepriseError {
  override name = 'UsageError'

  constructor(message: string, options?: ErrorOptions) {
    super('reprise_usage', message, 400, options)
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0])
  return (error as Error | undefined)?.message ?? String(error)
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code
}

/** For work that may fail without harm. Undefined if it did. */
export function quietly<Result>(action: () => Result): Result | undefined {
  try {
    return action()
  } catch {
    return undefined
  }
}
