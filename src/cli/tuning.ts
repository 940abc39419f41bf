/**
 * For our own proxy processes, never a user's. Node 20 optimises functions so early that a burst of calls sets
 * hundreds compiling at once, and on a small machine those threads starve the one that answers. Three times the
 * default wait spreads them out; a busy function is optimised all the same. Later versions have no such flag.
 */
export function optimiseLater(): void {
  if (process.versions.node.startsWith('20.')) {
    process.getBuiltinModule('node:v8').setFlagsFromString('--interrupt-budget=400000')
  }
}
