/** A request's hold on one draw. Whichever of `spend` and `release` comes first counts. */
export interface Ticket {
  readonly draw: number
  /** The answer was delivered. */
  spend(): void
  /** It was not, so a retry gets this draw again. */
  release(): void
}

/** Outside a run, and for answers that never vary. */
export const SHARED_TICKET: Ticket = { draw: 0, spend() {}, release() {} }

/** Within one run, gives the nth identical request the nth recorded answer. */
export class Draws {
  private readonly caches = new Map<object, Map<string, { next: number; released: number[] }>>()

  /** Takes the lowest free draw. Each cache of a pipeline counts for itself. */
  take(key: string, cache: object): Ticket {
    let byKey = this.caches.get(cache)
    if (!byKey) this.caches.set(cache, (byKey = new Map()))
    const state = byKey.get(key) ?? { next: 0, released: [] }
    byKey.set(key, state)
    const draw = state.released.pop() ?? state.next++
    let settled = false
    return {
      draw,
      spend() {
        settled = true
      },
      release() {
        if (settled) return
        settled = true
        state.released.push(draw)
        state.released.sort((a, b) => b - a)
      },
    }
  }
}
