const pending: Array<() => unknown> = []

/** Runs `step` after the current test, or after the file when called outside one. Not for concurrent tests. */
export function cleanUp(step: () => unknown) {
  pending.push(step)
}

/** Returns a function that runs, latest first, every step added from now on. */
export function cleanUpFromHere() {
  const kept = pending.length
  return async () => {
    for (const step of pending.splice(kept).reverse()) await step()
  }
}
